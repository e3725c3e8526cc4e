// A collection's options, what it has learned, and its deletion. Other sections are beside it.

import { within } from "../api.js";
import { Button, Facts, Form, PageHead } from "../controls.js";
import { capital, count, dotted, moment, percent, plural } from "../format.js";
import { TurnOnModel, configure } from "../model.js";
import { confirmed, toast, toastError } from "../notices.js";
import { go, route } from "../route.js";
import { collection, write } from "../server.js";
import { can, isOwner } from "../session.js";
import { html } from "../ui.js";
import { Folders } from "./folders.js";
import { Keys } from "./keys.js";
import { Section } from "./section.js";
import { Watches } from "./watches.js";

export function SettingsView() {
  const [name, exists] = [route.value.collection, Boolean(collection.value)];
  return html`<div class="narrow">
    <${PageHead} title="Settings" about=${exists ? name : name && `${name} has no pictures yet.`} />
    ${exists && html`<${Options} />`} ${name && html`<${Folders} />`}
    ${exists && html`<${Watches} /><${Learned} />`} ${isOwner() && html`<${Keys} />`}
    ${
      exists &&
      can("admin") &&
      html`<${Section}
        title="Deletion"
        about="Erases the collection for good. It cannot be undone."
      >
        <div class="row"><${Button} kind="risky" does=${erase}>Delete collection<//></div>
      <//>`
    }
  </div>`;
}

function Options() {
  const { name, embedding_model: model, read_text: reads } = collection.value;
  async function set(option, value) {
    const before = collection.value[option];
    await configure({ [option]: value });
    toast("Saved.", { Undo: () => configure({ [option]: before }, name) });
  }
  function toggle(event) {
    event.preventDefault();
    set("read_text", !reads).catch(toastError);
  }
  const about = "After a change the pictures are indexed anew, while searches go on.";
  return html`<${Section} title="Searching" about=${about}>
    <label class="check">
      <input type="checkbox" checked=${reads} onClick=${toggle} />
      Read the text that is printed in pictures
    </label>
    <${Form} action="Save" does=${({ model }) => set("embedding_model", model)}>
      <label class="field">
        Model for search by meaning
        <input key=${model} name="model" defaultValue=${model} placeholder="None" />
      </label>
    <//>
    <div class="row"><${TurnOnModel} /></div>
  <//>`;
}

function Learned() {
  const { name, model, preset, descriptor, learning, created_at: made } = collection.value;
  const later = model?.added_words > 0 && `${count(model.added_words)} added later`;
  const facts = {
    Generation: dotted(model ? count(model.generation) : "None yet", learning),
    "Visual words": model && dotted(count(model.words), later),
    Bandwidth: model && count(Number(model.bandwidth.toPrecision(4))),
    Descriptor: descriptor.toUpperCase(),
    Preset: capital(preset),
    Labels: network(model?.groups.labels),
    "Discovered groups": network(model?.groups.discovered),
    Created: moment(made),
  };
  async function retrain() {
    await write("POST", within(name, "retrain"));
    toast("Learning a new model. Search goes on meanwhile.");
  }
  const about = "It learns anew by itself as the collection grows.";
  return html`<${Section} title="What was learned" about=${about}>
    <${Facts} rows=${Object.entries(facts)} />
    <div class="row"><${Button} does=${retrain}>Retrain now<//></div>
  <//>`;
}

function network(found) {
  if (!found) return null;
  const accuracy = found.accuracy !== null && `${percent(found.accuracy)} held-out accuracy`;
  return dotted(count(found.groups), accuracy);
}

async function erase() {
  const { name, images } = collection.value;
  const text = `This erases ${plural(images, "picture")}, their originals and the bin, for good.`;
  const question = { title: `Delete ${name}?`, text, action: "Delete collection", phrase: name };
  if (!(await confirmed(question))) return;
  await write("DELETE", within(name));
  go({ view: "browse" });
  toast(`Deleted ${name}.`);
}
