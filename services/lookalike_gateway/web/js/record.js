// What is known of a file, and what can be done to it.

import { Button, Facts, copyText } from "./controls.js";
import { moveToBin, relabel } from "./edits.js";
import { fieldName } from "./filter/conditions.js";
import { asText, clock, count, dimensions, dotted, fileSize, moment } from "./format.js";
import { icon } from "./icons.js";
import { runJob } from "./jobs.js";
import { confirmed, toast, toastError } from "./notices.js";
import { searchHref } from "./parts.js";
import { download } from "./pictures.js";
import { closeOpened, pathTo, route } from "./route.js";
import { write } from "./server.js";
import { can } from "./session.js";
import { html, submitted, useLayoutEffect, useRef, useState } from "./ui.js";
import { marked } from "./words.js";

const FORMAT_NAMES = { WEBM: "WebM", WEBP: "WebP" };

/** `part` is the one that is shown, and `places` have a search's words. Children are buttons. */
export function Record({ image, part, reason, places, children }) {
  const search = searchHref({ id: image.id, part });
  const fields = places.filter((place) => !place.outline);
  const found = fields.map((place) => [fieldName(place.field), marked(place)]);
  const facts = [...fileFacts(image), ...ownFacts(image, !can("write"))];
  const others = facts.filter(([, value]) => !fields.some(({ text }) => text === value));
  return html`<div class="record">
    <div>
      ${reason && html`<p class="reason">${reason}</p>`}
      <${Facts} rows=${[...found, ...others]} />
      ${image.location &&
      html`<${Facts} rows=${[["Location", copyable(image.location, "location")]]} />`}
    </div>
    <div>
      <div class="row">
        <a class="button primary" href=${search}>${icon("search")}Search with this</a>
        <${Button} symbol="download" does=${() => download(image)}>Download<//>
        <span>${children}</span>
      </div>
      ${can("write") &&
      html`<${LabelForm} image=${image} />
        <div class="row removal">
          <${Button} kind="small" symbol="trash" does=${() => bin(image)}>Move to the bin<//>
          <${Button} kind="small quiet" does=${() => erase(image)}>Erase for good…<//>
        </div>`}
    </div>
  </div>`;
}

/** What was read from the file itself. */
export function fileFacts(image) {
  const file = image.file ?? {};
  const { pages, seconds, taken, make, model, latitude, longitude } = file;
  // Most makers repeat their name in the model's.
  const camera = model?.startsWith(make) ? model : [make, model].filter(Boolean).join(" ");
  const position = Number.isFinite(latitude) && `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`;
  return [
    ["Title", file.title],
    ["Caption", file.caption],
    ["Keywords", file.keywords?.join(", ")],
    ["People", file.people?.join(", ")],
    ["Place", [file.city, file.region, file.country].filter(Boolean).join(", ")],
    ["Creator", dotted(file.creator, file.rights)],
    ["Dimensions", dimensions(image)],
    ["File", `${FORMAT_NAMES[image.format] ?? image.format}, ${fileSize(image.bytes)}`],
    ["Pages", pages && count(pages)],
    ["Length", seconds && clock(seconds)],
    ["Taken", taken?.includes("T") ? moment(taken) : taken], // It may be only a year or a month.
    ["Camera", camera],
    ["Position", position && copyable(position, "position")],
    ["Added", moment(image.created_at)],
  ];
}

/** What its owner has said of it. */
export function ownFacts({ label, label_source: source, metadata }, withLabel = true) {
  const fields = Object.entries(metadata).map(([name, value]) => [name, asText(value)]);
  return [[source ? "Label, given by a model" : "Label", withLabel && label], ...fields];
}

function copyable(text, noun) {
  const copy = () => copyText(text, `Copied the ${noun}.`);
  return html`<span class="copyable">
    ${text}
    <${Button} symbol="duplicates" label="Copy the ${noun}" does=${copy} />
  </span>`;
}

function LabelForm({ image }) {
  // The field follows the server, but what is typed stays until a record comes after it is saved.
  const [[typed, setTyped], saved] = [useState(null), useRef(null)];
  useLayoutEffect(() => {
    if (typed === saved.current?.typed) setTyped(null);
    saved.current = null;
  }, [image]);
  const text = typed ?? image.label ?? "";
  const byModel = image.label_source && text === image.label;
  const save = () =>
    relabel(route.value.collection, saved.current?.record ?? image, { label: text.trim() || null })
      .then((record) => (saved.current = { typed, record }))
      .catch(toastError);
  return html`<form class="label-form" onSubmit=${submitted(save)}>
    <label class="field">
      Label
      <input
        value=${text}
        maxlength="256"
        placeholder="None"
        onInput=${(event) => setTyped(event.target.value)}
      />
    </label>
    <button class="button">${byModel ? "Confirm" : "Save"}</button>
    ${byModel && html`<p class="hint">A model gave this label.</p>`}
  </form>`;
}

async function bin(image) {
  const job = await moveToBin(route.value.collection, [image]);
  if (route.value.open === image.id) closeOpened();
  await runJob(job);
}

async function erase(image) {
  const text = image.location
    ? "This erases its label and fields, and syncs leave it out. The file itself is not touched."
    : "This erases what was uploaded, with any earlier version in the bin.";
  const [title, action] = ["Erase this picture? There is no undo.", "Erase for good"];
  if (!(await confirmed({ title, text, action, names: [image.id] }))) return;
  await write("DELETE", pathTo("images", image.id), { query: { sha256: image.sha256 } });
  if (route.value.open === image.id) closeOpened();
  toast("Erased 1 picture for good.");
}
