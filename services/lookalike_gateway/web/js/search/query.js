// The query: `text`, a picture, or both. The picture is a stored `id`, or an `upload`, which names
// a file that this tab holds.

import { toast, toastError } from "../notices.js";
import { correct, go, route } from "../route.js";
import { signal } from "../ui.js";

const uploads = signal(new Map());

export const QUERY_TYPES = "image/*,video/*,.pdf,.heic,.heif,.avif,.tif,.tiff,.jxl,.jp2,.psd,.dng";

/** What has been typed in the search box and not yet searched for. Null if nothing has. */
export const draft = signal(null);

export const ranksByMeaning = (mode = "auto") => mode === "auto" || mode === "similar";

/** An item of `like` or `unlike`, as the API takes it in a form, and the id in one. */
export const exampleOf = (id, part) => (part ? JSON.stringify({ id, part }) : id);

export function exampleId(example) {
  try {
    return JSON.parse(example).id ?? example;
  } catch {
    return example;
  }
}

/** Keep a file for as long as the tab lives. Gives its name for the URL, made from its bytes. */
export async function holdUpload(file) {
  // FNV-1a. Browsers offer their own hashes only over HTTPS and on localhost.
  let hash = 0x811c9dc5;
  const reader = file.stream().getReader();
  for (let bytes; (bytes = (await reader.read()).value); ) {
    for (let i = 0; i < bytes.length; i++) hash = Math.imul(hash ^ bytes[i], 0x01000193);
  }
  const name = `${file.size.toString(36)}-${(hash >>> 0).toString(36)}`;
  uploads.value = new Map(uploads.peek()).set(name, file);
  return name;
}

/** The route's picture: its `name`, a `key` that tells it from others, and its request `fields`. */
export function queryPicture() {
  const { id, upload, part } = route.value;
  const image = uploads.value.get(upload);
  if (image) return { name: image.name, key: [upload, part], fields: { image, part } };
  return id ? { name: id, key: [id, part], fields: { id, part } } : null;
}

/** Search with a chosen picture, and with any words that were `pasted` with it. */
export async function searchWithFiles(files, pasted) {
  if (files.length !== 1 || !files[0].file) {
    return toast("Search with one picture at a time. To add many, drop them on the Add page.");
  }
  const upload = await holdUpload(files[0].file).catch(toastError);
  const { view, collection, mode, filter, text, upload: before } = route.value;
  // The same picture, chosen again after a reload, finds its box and its likes still there.
  if (!upload || (upload === before && !pasted)) return correct({});
  const words = [draft.value ?? text, pasted].join(" ").replace(/\s+/g, " ").trim() || null;
  const kept = words || mode === "object" ? null : mode;
  const rest = view === "search" ? { text: words, filter, mode: kept } : { text: pasted || null };
  go({ view: "search", collection, upload, ...rest });
}

/** The route's box as four numbers, or null. */
export function queryBox() {
  const box = route.value.box?.split(",").map(Number);
  return box?.length === 4 && box.every(Number.isFinite) ? box : null;
}
