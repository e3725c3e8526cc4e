// The query picture: a stored `id`, or an `upload`, which names a file that this tab holds.

import { toast } from "../notices.js";
import { currentRoute, go } from "../route.js";

const uploads = new Map();

export const PICTURE_TYPES = "image/*,.heic,.heif,.avif,.tif,.tiff";

/** Keep a file for as long as the tab lives. Gives its name for the URL. */
export function holdUpload(file) {
  const name = crypto.getRandomValues(new Uint32Array(1))[0].toString(36);
  uploads.set(name, file);
  return name;
}

/** `{id}` or `{file}`, with a `name` to show. Null if the route has none that is at hand. */
export function queryOf({ id, upload }) {
  const file = uploads.get(upload);
  if (file) return { file, name: file.name };
  return id ? { id, name: id } : null;
}

export function searchWithFiles(files) {
  if (files.length !== 1 || !files[0].file) {
    return toast("Search with one picture at a time. To add many, drop them on the Add page.");
  }
  const { view, collection, mode, filter } = currentRoute();
  const options = view === "search" && { filter, mode: mode === "object" ? null : mode };
  go({ view: "search", collection, upload: holdUpload(files[0].file), ...options });
}

/** The route's box as four numbers, or null. */
export function boxOf(route) {
  const box = route.box?.split(",").map(Number);
  return box?.length === 4 && box.every(Number.isFinite) ? box : null;
}
