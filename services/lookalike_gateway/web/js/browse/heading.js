// A collection's heading: its size, and whether it is up to date.

import { capital, dotted, plural } from "../format.js";
import { Warning } from "../notices.js";
import { collection } from "../server.js";
import { html } from "../ui.js";

export function Heading() {
  const { name, images, idle, learning, error } = collection.value;
  const state = learning ? capital(learning) : idle ? "Up to date" : "Working";
  return html`<div class="row page-head">
      <div>
        <h1>${name}</h1>
        <p class="muted">${dotted(plural(images, "picture"), state)}</p>
      </div>
    </div>
    ${error && html`<${Warning} text="The last model could not be learned. ${error.message}" />`}`;
}
