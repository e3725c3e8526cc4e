// Who is signed in, and what their key may do.

import { get, post, send, storedKey } from "./api.js";
import { signal } from "./ui.js";

const ROLES = ["search", "write", "admin"];

export const me = signal(null);

export const can = (role) => ROLES.indexOf(me.value?.role) >= ROLES.indexOf(role);

export async function identify() {
  me.value = await get("v1/me");
}

/** Spend a link's code. Gives the query picture that came with it, if any. */
export async function signInWithCode(code) {
  const { key, image } = await post("sign-in", { json: { code }, key: "" });
  // The key behind the link may have been revoked. It must not take a good session's place.
  await get("v1/me", { key });
  storedKey.set(key);
  return image && new File([fromBase64(image)], "Your picture");
}

/** A typed key is traded for a session's, so that the browser never stores a lasting secret. */
export async function signInWithKey(key) {
  await signInWithCode((await post("v1/links", { key })).code);
}

/** If the service cannot end the session, the user stays signed in, and is told. */
export async function signOut() {
  await send("v1/session", { method: "DELETE" });
  storedKey.forget();
  location.replace("./");
}

export function fromBase64(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
}
