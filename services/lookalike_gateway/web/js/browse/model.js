// A collection's heading: its size, the state of its model, and what can be done to all of it.

import { post, send, within } from "../api.js";
import { collectionNamed, refreshCollections } from "../collections.js";
import { fill, h } from "../dom.js";
import { capital, count, dotted, moment, percent, plural } from "../format.js";
import { icon } from "../icons.js";
import { attempt, confirmed, prose, toast } from "../notices.js";
import { go } from "../route.js";
import { can } from "../session.js";

export function modelPanel(name) {
  const summary = h("p.muted");
  const problem = h("div");
  const facts = h("dl.facts");
  const panel = h(
    "section.card.model",
    { hidden: true, "aria-label": "Model" },
    facts,
    h(
      "div.row",
      {},
      can("write") && h("button.button", { onclick: attempt(() => retrain(name)) }, "Retrain now"),
      can("admin") &&
        h("button.button.risky", { onclick: attempt(() => erase(name)) }, "Delete collection"),
    ),
  );
  const onclick = () => (toggle.ariaExpanded = !panel.toggleAttribute("hidden"));
  const toggle = h("button.button", { onclick, "aria-expanded": "false" }, icon("info"), "Model");
  const head = h("div.page-head", {}, h("div", {}, h("h1", {}, name), summary), toggle);

  function show() {
    const collection = collectionNamed(name);
    if (!collection) return;
    const { images, idle, learning, error } = collection;
    const state = learning ? capital(learning) : idle ? "Up to date" : "Working";
    fill(summary, dotted(plural(images, "picture"), state));
    const failure = error && prose(`The last model could not be learned. ${error.message}`);
    fill(problem, failure && h("p.warning", {}, icon("alert"), h("span", {}, failure)));
    const row = ([term, value]) => value && h("div", {}, h("dt", {}, term), h("dd", {}, value));
    fill(facts, Object.entries(modelFacts(collection)).map(row));
  }

  return { element: h("div", {}, head, problem, panel), show };
}

function modelFacts({ model, preset, descriptor, embedding_model: embedding, created_at: made }) {
  const later = model?.added_words > 0 && `${count(model.added_words)} added later`;
  return {
    Generation: model ? count(model.generation) : "None yet",
    "Visual words": model && dotted(count(model.words), later),
    Bandwidth: model && count(Number(model.bandwidth.toPrecision(4))),
    Descriptor: descriptor.toUpperCase(),
    Preset: capital(preset),
    Embedding: embedding,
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
  await refreshCollections();
}

async function erase(name) {
  const pictures = plural(collectionNamed(name).images, "picture");
  const text = `This erases ${pictures}, with the stored originals, and cannot be undone.`;
  const question = { title: `Delete ${name}?`, text, action: "Delete collection", phrase: name };
  if (!(await confirmed(question))) return;
  await send(within(name), { method: "DELETE" });
  await refreshCollections();
  go({ view: "browse" }, { replace: true });
  toast(`Deleted ${name}.`);
}
