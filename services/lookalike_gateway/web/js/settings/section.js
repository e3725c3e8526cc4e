// What the settings are built from.

import { html } from "../ui.js";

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
export function Rows({ items = [], error, row }) {
  const line = (item) => {
    const { title, hint, actions } = row(item);
    return html`<li key=${item.id ?? item.name}>
      <p><strong>${title}</strong> <span class="hint">${hint}</span></p>
      ${actions}
    </li>`;
  };
  if (items.length) return html`<ul class="rows">${items.map(line)}</ul>`;
  return error && html`<p class="problem">The list did not load. ${error.message}</p>`;
}
