// The lists that a collection's new pictures are screened against.

import { useWatches } from "../alerts.js";
import { send, within } from "../api.js";
import { Button } from "../controls.js";
import { count, dotted } from "../format.js";
import { confirmed } from "../notices.js";
import { route } from "../route.js";
import { collections, refresh } from "../server.js";
import { html } from "../ui.js";
import { Form, Rows, Section } from "./section.js";

export function Watches() {
  const about = "A new picture that fits one in the watched list raises an alert.";
  return html`<${Section} title="Watches" about=${about}>
    <${Rows} items=${useWatches().value} row=${row} />
    <${Form} action="Add the watch" does=${({ against }) => set(against, against)}>
      <label class="field">
        Compare new pictures with
        <select name="against" required>
          <option value="">Choose a collection…</option>
          ${collections.value.map(({ name }) => html`<option key=${name}>${name}</option>`)}
        </select>
      </label>
    <//>
  <//>`;
}

function row({ name, against, list_missing: missing, waiting, failed }) {
  return {
    title: name,
    hint: dotted(
      `Against ${against}${missing ? ", which is missing" : ""}`,
      waiting && `${count(waiting)} waiting`,
      failed && `${count(failed)} could not be screened`,
    ),
    actions: html`${
        failed > 0 && html`<${Button} kind="small" does=${() => set(name, against)}>Try again<//>`
      } <${Button} symbol="trash" label="Delete ${name}" does=${() => remove(name)} />`,
  };
}

const pathTo = (name) => within(route.value.collection, "watches", name);

async function set(name, against) {
  await send(pathTo(name), { method: "PUT", json: { against } });
  await refresh();
}

async function remove(name) {
  const text = "Its alerts are erased for good. No picture is touched.";
  if (!(await confirmed({ title: `Delete the watch ${name}?`, text, action: "Delete" }))) return;
  await send(pathTo(name), { method: "DELETE" }).finally(refresh);
}
