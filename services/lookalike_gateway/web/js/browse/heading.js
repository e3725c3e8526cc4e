// A collection's heading: its size, the state of its model, and what can be done to all of it.

import { post, send, within } from "../api.js";
import { Button, Facts } from "../controls.js";
import { capital, count, dotted, moment, percent, plural } from "../format.js";
import { TurnOnModel } from "../model.js";
import { Warning, confirmed, toast } from "../notices.js";
import { go } from "../route.js";
import { collection, refresh } from "../server.js";
import { can } from "../session.js";
import { html, useState } from "../ui.js";

export function Heading() {
  const [open, setOpen] = useState(false);
  const { name, images, idle, learning, error } = collection.value;
  const state = learning ? capital(learning) : idle ? "Up to date" : "Working";
  return html`<div class="row page-head">
      <div>
        <h1>${name}</h1>
        <p class="muted">${dotted(plural(images, "picture"), state)}</p>
      </div>
      <${Button} symbol="info" aria-expanded=${open} does=${() => setOpen(!open)}>Model<//>
    </div>
    ${error && html`<${Warning} text="The last model could not be learned. ${error.message}" />`}
    ${open &&
    html`<section class="card row model" aria-label="Model">
      <${Facts} rows=${Object.entries(modelFacts(collection.value))} />
      <div class="row">
        <${TurnOnModel} />
        ${can("write") && html`<${Button} does=${() => retrain(name)}>Retrain now<//>`}
        ${can("admin") &&
        html`<${Button} kind="risky" does=${() => erase(name, images)}>Delete collection<//>`}
      </div>
    </section>`}`;
}

function modelFacts({ model, preset, descriptor, embedding_model: embedding, created_at: made }) {
  const later = model?.added_words > 0 && `${count(model.added_words)} added later`;
  return {
    Generation: model ? count(model.generation) : "None yet",
    "Visual words": model && dotted(count(model.words), later),
    Bandwidth: model && count(Number(model.bandwidth.toPrecision(4))),
    Descriptor: descriptor.toUpperCase(),
    Preset: capital(preset),
    Embedding: embedding ?? "None",
    Labels: network(model?.groups.labels),
    "Discovered groups": network(model?.groups.discovered),
    Created: moment(made),
  };
}

function network(found) {
  if (!found) return null;
  const accuracy = found.accuracy !== null && `${percent(found.accuracy)} held-out accuracy`;
  return dotted(count(found.groups), accuracy);
}

async function retrain(name) {
  await post(within(name, "retrain"));
  toast("Learning a new model. Search goes on meanwhile.");
  await refresh();
}

async function erase(name, images) {
  const text = `This erases ${plural(images, "picture")}, their originals and the bin, for good.`;
  const question = { title: `Delete ${name}?`, text, action: "Delete collection", phrase: name };
  if (!(await confirmed(question))) return;
  await send(within(name), { method: "DELETE" });
  await refresh();
  go({ view: "browse" });
  toast(`Deleted ${name}.`);
}
