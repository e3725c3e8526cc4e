// Showing pictures. An <img> cannot send the key, so their bytes are fetched and shown as blobs.

import { answerCache } from "./answers.js";
import { getBlob, pathOf } from "./api.js";
import { fileName } from "./format.js";
import { shownBox } from "./rows.js";
import { html, useLayoutEffect, useMemo, useState } from "./ui.js";

export const FULL_SIDE = 16_384;
const URL_MILLISECONDS = 30_000;

const useSmall = answerCache(600); // About 15 MB.
const useLarge = answerCache(12);

/** A stored picture's thumbnail. With `sharp`, its preview of this `side` then takes over. */
export function Picture({ image, alt = "", sharp, side }) {
  const { sha256, thumbnail_url: url } = image;
  const load = (signal) => getBlob(pathOf(url), { signal, priority: "low" });
  const thumbnail = useSmall(`${sha256} ${url}`, load, null);
  const preview = usePreview(sharp && image, side);
  const blob = preview.value ?? thumbnail.value;
  if (!blob) return thumbnail.error && html`<span class="missing">No preview</span>`;
  return html`<${BlobPicture} blob=${blob} alt=${alt} data-sharp=${preview.value && "true"} />`;
}

/** The service draws previews, since browsers cannot read HEIC or raw, and disagree on turning. */
export function usePreview(image, side) {
  const load = (signal) => getBlob(pathOf(image.preview_url), { query: { side }, signal });
  return useLarge(image && `${image.sha256} ${image.preview_url} ${side}`, load, null);
}

export function BlobPicture({ blob, ...attributes }) {
  const url = useMemo(() => URL.createObjectURL(blob), [blob]);
  const [loaded, setLoaded] = useState(false);
  useLayoutEffect(() => {
    // An <img> that is still reading the URL would fail if that went at once.
    return () => setTimeout(() => URL.revokeObjectURL(url), URL_MILLISECONDS);
  }, [url]);
  return html`<img
    class="picture ${loaded ? "loaded" : ""}"
    src=${url}
    draggable=${false}
    onLoad=${() => setLoaded(true)}
    ...${attributes}
  />`;
}

/** A drawing surface over a picture, whose units are the pixels of its upright original. */
export function overlay(size, shapes) {
  return html`<svg
    class="overlay"
    viewBox=${shownBox(size).join(" ")}
    preserveAspectRatio="xMidYMid slice"
    aria-hidden="true"
  >
    ${shapes}
  </svg>`;
}

/** Outlines, with the rest of the picture dimmed. */
export function spotlight({ width, height }, ...outlines) {
  const shapes = outlines.map((outline) => outline.join(" "));
  return html`<g class="spotlight">
    <path class="shade" d="M0 0H${width}V${height}H0Z M${shapes.join("Z M")}Z" />
    ${shapes.map((points) => html`<polygon class="outline" points=${points} />`)}
  </g>`;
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
  // A blob has this page's origin and none of the service's headers, so its type must be inert.
  const bytes = await getBlob(pathOf(image.original_url));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: fileName(image.id) }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_MILLISECONDS);
}
