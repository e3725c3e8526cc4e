// Showing pictures. An <img> cannot send the key, so their bytes are fetched and shown as blobs.

import { post, send, within } from "./api.js";
import { h, svg } from "./dom.js";
import { fileName } from "./format.js";
import { fromBase64 } from "./session.js";

const THUMBNAILS_KEPT = 400; // About 10 MB.
const PREVIEWS_KEPT = 12;
const DOWNLOAD_MILLISECONDS = 60_000;

const thumbnails = new Map();
const previews = new Map();
const waiting = new WeakMap();

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      fetchThumbnail(waiting.get(target)).then(
        (blob) => target.dataset.sharp || showBlob(target, blob),
        () => target.parentElement.classList.add("missing"),
      );
    }
  },
  { rootMargin: "600px" },
);

/** An <img> that gets a stored image's thumbnail when it nears the screen. */
export function thumbnail(image, alt = "") {
  const element = h("img.picture", { alt, draggable: "false" });
  waiting.set(element, image);
  observer.observe(element);
  return element;
}

/** Put a preview in an <img>, for good: a thumbnail that comes late does not replace it. */
export function showPreview(element, blob) {
  element.dataset.sharp = "true";
  showBlob(element, blob);
  return element;
}

/**
 * The `width`, `height`, `objects` and upright JPEG `blob` of a stored `id` or an uploaded `file`.
 * The service draws it, since browsers cannot read HEIC or TIFF, and disagree on orientation.
 */
export async function fetchPreview(collection, { id, file, sha256 }, signal) {
  const load = async () => {
    const body = queryForm({ id, file }, { preview: true });
    const { preview, ...found } = await post(within(collection, "segment"), { body, signal });
    return { ...found, blob: new Blob([fromBase64(preview)], { type: "image/jpeg" }) };
  };
  const key = file ?? (sha256 && `${collection}/${sha256}`);
  return key ? remembered(previews, PREVIEWS_KEPT, key, load) : load();
}

/** The form of a `search` or a `segment` request. A list becomes a repeated field. */
export function queryForm({ id, file }, fields) {
  const form = new FormData();
  form.append(file ? "image" : "id", file ?? id);
  for (const [name, value] of Object.entries(fields)) {
    for (const item of [value ?? []].flat()) form.append(name, item);
  }
  return form;
}

/** A drawing surface over a picture, whose units are the pixels of its upright original. */
export function overlay({ width, height }, ...shapes) {
  const attributes = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "xMidYMid slice" };
  return svg("svg.overlay", { ...attributes, "aria-hidden": "true" }, shapes);
}

/** An outline, with the rest of the picture dimmed. */
export function spotlight({ width, height }, outline) {
  const points = outline.join(" ");
  const shade = svg("path.shade", { d: `M0 0H${width}V${height}H0Z M${points}Z` });
  return svg("g.spotlight", {}, shade, svg("polygon.outline", { points }));
}

export function corners([x, y, width, height]) {
  return [
    [x, y],
    [x + width, y],
    [x + width, y + height],
    [x, y + height],
  ];
}

export async function download(image) {
  const original = await (await send(image.original_url)).blob();
  // A blob has this page's origin and none of the service's headers, so it must never be shown.
  const url = URL.createObjectURL(new Blob([original], { type: "application/octet-stream" }));
  h("a", { href: url, download: fileName(image.id) }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_MILLISECONDS);
}

function fetchThumbnail(image) {
  const load = async () => (await send(image.thumbnail_url, { priority: "low" })).blob();
  return remembered(thumbnails, THUMBNAILS_KEPT, image.sha256, load);
}

function showBlob(element, blob) {
  const url = URL.createObjectURL(blob);
  const release = () => URL.revokeObjectURL(url);
  element.addEventListener("load", () => element.classList.add("loaded"), { once: true });
  element.src = url;
  element.decode().then(release, release);
}

async function remembered(cache, size, key, load) {
  const value = cache.get(key) ?? (await load());
  cache.delete(key);
  cache.set(key, value);
  if (cache.size > size) cache.delete(cache.keys().next().value);
  return value;
}
