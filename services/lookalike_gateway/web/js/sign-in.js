// The form that asks for a key.

import { fill, h, submitted } from "./dom.js";
import { prose } from "./notices.js";
import { signInWithKey } from "./session.js";

/** Show the form in `parent`, until a key is accepted. */
export function askForKey(parent, problem) {
  const { promise, resolve } = Promise.withResolvers();
  const alert = h("p.problem", { role: "alert" }, problem && prose(problem));
  // The field has no name, so no way of submitting the form can put the key in a URL.
  const key = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "[ -~]+",
  });
  const onsubmit = submitted(() =>
    signInWithKey(key.value.trim()).then(resolve, (error) => {
      fill(alert, prose(error.message));
      key.select();
    }),
  );
  const form = h(
    "form.card",
    { onsubmit },
    h("img", { src: "/static/icon.svg", alt: "", width: 44, height: 44 }),
    h("h1", {}, "Sign in to Lookalike"),
    h("p.muted", {}, prose("Open the link that `lookalike up` prints, or enter a key.")),
    h("label.field", {}, "API key", key),
    alert,
    h("button.button.primary", {}, "Sign in"),
  );
  fill(parent, h("main.gate", {}, form));
  key.focus();
  return promise;
}
