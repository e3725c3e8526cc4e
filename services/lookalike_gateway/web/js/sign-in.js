// The form that asks for a key.

import { prose } from "./notices.js";
import { signInWithKey } from "./session.js";
import { html, submitted, useLayoutEffect, useRef, useState } from "./ui.js";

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
