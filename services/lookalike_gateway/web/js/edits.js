// Changing pictures. Each request says what was shown, and the service refuses if that has changed.

import { get, post, within } from "./api.js";
import { fileName } from "./format.js";
import { toast } from "./notices.js";
import { refresh } from "./server.js";

/** The part of a request that names these pictures, and none that has taken one's id since. */
export const asShown = (images) => ({
  ids: images.map(({ id }) => id),
  sha256: Object.fromEntries(images.map(({ id, sha256 }) => [id, sha256])),
});

/** Gives the job. */
export const moveToBin = (collection, images) =>
  post(within(collection, "bin"), { json: asShown(images) });

/** Give a picture this label, as a person's unless it has a source. Gives the new record. */
export function setLabel(collection, image, { label, label_source }) {
  return get(within(collection, "images", image.id), {
    method: "PATCH",
    query: { sha256: image.sha256, label: image.label ?? "" },
    json: { label, metadata: label_source ? { label_source } : {} },
  }).finally(() => void refresh());
}

/** The same, but it says what it did and offers Undo, which ends with a call of `undone`. */
export async function relabel(collection, image, wanted, undone) {
  const after = await setLabel(collection, image, wanted);
  const name = fileName(image.id);
  const text = after.label ? `Labelled ${name} “${after.label}”.` : `${name} has no label now.`;
  toast(text, { Undo: () => relabel(collection, after, image).then(undone) });
  return after;
}
