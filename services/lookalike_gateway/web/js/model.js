// The pretrained model that search by meaning needs: turning it on, and how ready it is.

import { within } from "./api.js";
import { Button } from "./controls.js";
import { count, fileSize, plural } from "./format.js";
import { Notice, Warning, toast } from "./notices.js";
import { collection, write } from "./server.js";
import { can } from "./session.js";
import { html } from "./ui.js";

const DEFAULT_MODEL = "google/siglip2-base-patch16-224";

/** A progress bar, until the model is downloaded and has been run on every picture. */
export function ModelProgress() {
  const { embedding, images: total } = collection.value ?? {};
  if (!embedding || embedding.state === "ready") return null;
  const { state, images, downloaded, download_size: size, error } = embedding;
  if (state === "unavailable") {
    return html`<${Warning} text="Search by meaning waits for its model. ${error?.message}" />`;
  }
  const sizes = size ? `: ${fileSize(downloaded ?? 0)} of ${fileSize(size)}` : "";
  const [text, share] = {
    downloading: [`Downloading the model for search by meaning${sizes}`, size && downloaded / size],
    converting: ["Preparing the model for search by meaning"],
    filling: [
      `Search by meaning covers ${count(images)} of ${plural(total, "picture")}`,
      images / (total || 1),
    ],
  }[state];
  return html`<label class="row model-progress">
    <span>${text}</span>
    <progress key=${state} ...${Number.isFinite(share) && { value: share }} />
  </label>`;
}

/** Why a search by meaning failed: the collection has no model, or its model reads no text. */
export function NoModel({ error, children }) {
  const advice = can("write")
    ? "It needs a model, which the service downloads once (1.5 GB) and runs on every picture."
    : "Someone with a `write` key can turn it on. Until then, search with a picture.";
  const text = collection.value.embedding_model ? error.message : advice;
  return html`<${Notice} symbol="info" title="Search by meaning is off here" text=${text}>
    <${TurnOnModel} />${children}
  <//>`;
}

export const configure = (json, name = collection.value.name) =>
  write("PUT", within(name), { json });

export function TurnOnModel() {
  async function turnOn() {
    await configure({ embedding_model: DEFAULT_MODEL });
    toast("The pictures can be found by meaning as their vectors are filled in.");
  }
  const offered = can("write") && !collection.value.embedding_model;
  return offered && html`<${Button} does=${turnOn}>Turn on search by meaning<//>`;
}

export const lacksModel = (error) => error.code === "no_embedding_model";
