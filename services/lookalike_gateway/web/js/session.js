// Signing in and out, and what the signed-in key may do.

import { fromBase64, get, post, send, storedKey } from "./api.js";
import { prose } from "./notices.js";
import { html, signal, submitted, useLayoutEffect, useRef, useState } from "./ui.js";

const ROLES = ["search", "write", "admin"];

export const me = signal(null);

export const can = (role) => ROLES.indexOf(me.value?.role) >= ROLES.indexOf(role);

/** Keys and new folders in place reach past any one collection. */
export const isOwner = () => can("admin") && !me.value.collection;

export async function identify() {
  me.value = await get("v1/me");
}

/** Trade a link's one-time code for a key. Gives the query picture that came with it, if any. */
export async function signInWithCode(code) {
  const { key, image } = await post("sign-in", { json: { code }, key: "" });
  // The key behind the link may have been revoked. It must not take a good session's place.
  const { shared_by: shared } = await get("v1/me", { key });
  storedKey[shared ? "setHere" : "set"](key);
  return image && new File([fromBase64(image)], "Your picture");
}

/** A typed key is traded for a session's, so that the browser never stores a lasting secret. */
async function signInWithKey(key) {
  await signInWithCode((await post("v1/links", { key })).code);
}

/** If the service cannot end the session, the user stays signed in, and is told. */
export async function signOut() {
  await send("v1/session", { method: "DELETE" });
  storedKey.forget();
  location.replace("./");
}

/** The form that asks for a key. */
export function SignIn({ reason }) {
  const [problem, setProblem] = useState(reason);
  const key = useRef();
  useLayoutEffect(() => key.current.select(), [problem]);
  // Loading the page anew leaves nothing in it that an earlier key was shown.
  const enter = () =>
    signInWithKey(key.current.value.trim()).then(
      () => location.reload(),
      (error) => setProblem(error.message),
    );
  // The field has no name, so no way of submitting the form can put the key in a URL.
  return html`<main class="gate">
    <form class="card" onSubmit=${submitted(enter)}>
      <img src="static/icon.svg" alt="" width="44" height="44" />
      <h1>Sign in to Lookalike</h1>
      <p class="muted">${prose("Open the link that `lookalike up` prints, or enter a key.")}</p>
      <label class="field">
        API key
        <input
          ref=${key}
          type="password"
          required
          autocomplete="current-password"
          pattern="[ -~]+"
        />
      </label>
      <p class="problem" role="alert">${problem && prose(problem)}</p>
      <button class="button primary">Sign in</button>
    </form>
  </main>`;
}
