// The lists that a collection's new pictures are screened against.

import { useWatches } from "../alerts.js";
import { Button, Form, Select } from "../controls.js";
import { count, dotted } from "../format.js";
import { confirmed } from "../notices.js";
import { pathTo } from "../route.js";
import { collections, write } from "../server.js";
import { html } from "../ui.js";
import { Rows, Section } from "./section.js";

export function Watches() {
  const { value: watches, error } = useWatches();
  const lists = collections.value.map(({ name }) => [name, name]);
  const about = "A new picture that fits one in the watched list raises an alert.";
  return html`<${Section} title="Watches" about=${about}>
    <${Rows} items=${watches} error=${error} row=${row} />
    <${Form} action="Add the watch" does=${({ against }) => set(against, against)}>
      <label class="field">
        Compare new pictures with
        <${Select} name="against" required options=${[["", "Choose a collection…"], ...lists]} />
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

const set = (name, against) => write("PUT", pathTo("watches", name), { json: { against } });

async function remove(name) {
  const text = "Its alerts are erased for good. No picture is touched.";
  if (!(await confirmed({ title: `Delete the watch ${name}?`, text, action: "Delete" }))) return;
  await write("DELETE", pathTo("watches", name));
}
