// The collections that this key can see, kept up to date, and edits to their pictures.

import { get, getAll, send, within } from "./api.js";
import { plural } from "./format.js";
import { confirmed, toast } from "./notices.js";

const events = new EventTarget();

export let collections = [];

export const collectionNamed = (name) => collections.find((each) => each.name === name);

export async function refreshCollections() {
  const found = await getAll("/v1/collections");
  if (JSON.stringify(found) === JSON.stringify(collections)) return;
  collections = found;
  announce("collections");
}

/** Hear of `collections` that changed, an image that was `edited`, or an id that was `deleted`. */
export function listen(kind, signal, handler) {
  events.addEventListener(kind, (event) => handler(event.detail), { signal });
}

export async function setLabel(collection, image, label) {
  const path = within(collection, "images", image.id);
  image.label = (await get(path, { method: "PATCH", json: { label: label || null } })).label;
  announce("edited", image);
}

/** Ask, and then delete. Says whether it did. */
export async function deleteImages(collection, ids) {
  const what = ids.length === 1 ? "this picture" : plural(ids.length, "picture");
  const text = "This erases what was uploaded, and cannot be undone.";
  if (!(await confirmed({ title: `Delete ${what}?`, text, names: ids, action: "Delete" }))) {
    return false;
  }
  for (const id of ids) {
    await send(within(collection, "images", id), { method: "DELETE" });
    announce("deleted", id);
  }
  toast(`Deleted ${plural(ids.length, "picture")}.`);
  await refreshCollections();
  return true;
}

function announce(kind, detail) {
  events.dispatchEvent(new CustomEvent(kind, { detail }));
}
