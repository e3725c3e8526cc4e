// What is known of a file, and what can be done to it.

import { send, within } from "./api.js";
import { Button, Facts, copyText } from "./controls.js";
import { asText, clock, count, dimensions, fileSize, moment } from "./format.js";
import { icon } from "./icons.js";
import { confirmed, toast, toastError } from "./notices.js";
import { searchHref } from "./parts.js";
import { download } from "./pictures.js";
import { closeOpened, route } from "./route.js";
import { refresh } from "./server.js";
import { can } from "./session.js";
import { html, submitted, useState } from "./ui.js";

export function Record({ image, part, reason }) {
  const search = searchHref({ id: image.id, part });
  return html`<div class="record">
    <div>
      ${reason && html`<p class="reason">${reason}</p>`}
      <${Facts} rows=${[...fileFacts(image), ...ownFacts(image, !can("write"))]} />
      ${image.location &&
      html`<${Facts} rows=${[["Location", copyable(image.location, "location")]]} />`}
    </div>
    <div>
      ${can("write") && html`<${LabelForm} image=${image} />`}
      <div class="row">
        <a class="button primary" href=${search}>${icon("search")}Search with this</a>
        <${Button} symbol="download" does=${() => download(image)}>Download<//>
        ${can("write") &&
        html`<${Button} symbol="trash" label="Delete this picture" does=${() => remove(image)} />`}
      </div>
    </div>
  </div>`;
}

/** What was read from the file itself. */
export function fileFacts(image) {
  const { pages, seconds, taken, make, model, latitude, longitude } = image.file ?? {};
  // Most makers repeat their name in the model's.
  const camera = model?.startsWith(make) ? model : [make, model].filter(Boolean).join(" ");
  const position = Number.isFinite(latitude) && `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`;
  return [
    ["Dimensions", dimensions(image)],
    ["File", `${image.format}, ${fileSize(image.bytes)}`],
    ["Pages", pages && count(pages)],
    ["Length", seconds && clock(seconds)],
    ["Taken", taken?.includes("T") ? moment(taken) : taken], // It may be only a year or a month.
    ["Camera", camera],
    ["Position", position && copyable(position, "position")],
    ["Added", moment(image.created_at)],
  ];
}

/** What its owner has said of it. */
export function ownFacts({ label, metadata }, withLabel = true) {
  const fields = Object.entries(metadata).map(([name, value]) => [name, asText(value)]);
  return [["Label", withLabel && label], ...fields];
}

function copyable(text, noun) {
  const copy = () => copyText(text, `Copied the ${noun}.`);
  return html`<span class="copyable">
    ${text}
    <${Button} symbol="duplicates" label="Copy the ${noun}" does=${copy} />
  </span>`;
}

function LabelForm({ image }) {
  // Until something is typed, the field follows the server.
  const [typed, setTyped] = useState(null);
  const text = typed ?? image.label ?? "";
  async function save() {
    await write(image, { method: "PATCH", json: { label: text.trim() || null } });
    toast(text.trim() ? "Label saved." : "Label removed.");
  }
  // What was typed stays until the server says the same.
  if (typed?.trim() === (image.label ?? "") && typed === typed.trim()) setTyped(null);
  return html`<form class="label-form" onSubmit=${submitted(() => save().catch(toastError))}>
    <label class="field">
      Label
      <input
        value=${text}
        maxlength="256"
        placeholder="None"
        onInput=${(event) => setTyped(event.target.value)}
      />
    </label>
    <button class="button">Save</button>
  </form>`;
}

async function remove(image) {
  const text = image.location
    ? "This erases its label and fields, and syncs leave it out. The file itself is not touched."
    : "This erases what was uploaded, with any earlier version in the bin, and cannot be undone.";
  const question = { title: "Delete this picture?", text, names: [image.id], action: "Delete" };
  if (!(await confirmed(question))) return;
  await write(image, { method: "DELETE" });
  closeOpened();
  toast("Deleted 1 picture.");
}

/** The service refuses it if another picture has taken this one's id. */
async function write({ id, sha256 }, options) {
  try {
    await send(within(route.value.collection, "images", id), { ...options, query: { sha256 } });
  } finally {
    refresh();
  }
}
