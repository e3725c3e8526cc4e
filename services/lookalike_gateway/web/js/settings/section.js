// What the settings are built from.

import { prose } from "../notices.js";
import { html, useState } from "../ui.js";

export function Section({ title, about, children }) {
  return html`<section class="setting" aria-label=${title}>
    <div>
      <h2>${title}</h2>
      <p class="muted">${about}</p>
    </div>
    <div class="card">${children}</div>
  </section>`;
}

/** `row(item)` gives each one's `title`, `hint` and `actions`. */
export function Rows({ items = [], row }) {
  const line = (item) => {
    const { title, hint, actions } = row(item);
    return html`<li key=${item.id ?? item.name}>
      <p><strong>${title}</strong> <span class="hint">${hint}</span></p>
      ${actions}
    </li>`;
  };
  return (
    items.length > 0 &&
    html`<ul class="rows">
      ${items.map(line)}
    </ul>`
  );
}

/** A form that `does` something with its named fields, once at a time. An empty field is null. */
export function Form({ action, does, children }) {
  const [[busy, setBusy], [problem, setProblem]] = [useState(false), useState(null)];
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const fields = [...new FormData(event.target)].map(([name, text]) => [
      name,
      text.trim() || null,
    ]);
    setBusy(true);
    setProblem(null);
    try {
      await does(Object.fromEntries(fields));
      event.target.reset();
    } catch (error) {
      setProblem(error.message);
    }
    setBusy(false);
  }
  return html`<form onSubmit=${submit}>
    ${children}
    <button class="button" aria-busy=${busy}>${action}</button>
    <p class="problem" role="alert">${problem && prose(problem)}</p>
  </form>`;
}
