// How duplicates differ, in words. What else a spare holds, such as a clip, is in the scan's doubt.

import { html } from "../ui.js";

// What a file may say of its picture.
const STATED = {
  taken: "a date",
  model: "camera data",
  latitude: "a position",
  city: "a place",
  title: "a title",
  caption: "a caption",
  keywords: "keywords",
  people: "people",
  creator: "a creator",
  rights: "a copyright",
  rating: "a rating",
};

const pixels = ({ width, height }) => width * height;
const stated = ({ file }, name) => String(file[name] ?? "");
export const listed = (words) => new Intl.ListFormat("en-GB").format(words);

/** How a duplicate lies against the first. From 4 on, a turn begins with a mirroring. */
export function turnName(turn) {
  if (turn >= 4) return turn % 2 ? "Mirrored and turned" : "Mirrored";
  return turn > 0 && (turn % 2 ? "Turned" : "Upside down");
}

/** What the file of one picture has that the other's lacks, or states otherwise. */
export function fileExtras(image, other) {
  const differs = (name) => stated(image, name) && stated(image, name) !== stated(other, name);
  const inWords = (name) => (stated(other, name) ? `${STATED[name]} of its own` : STATED[name]);
  const size = pixels(image) > pixels(other) ? ["more pixels"] : [];
  return [...size, ...Object.keys(STATED).filter(differs).map(inWords)];
}

/** The same against each of some `others`, with the label and the fields. */
export function Extras({ image, others, named = "the other" }) {
  const extras = others.flatMap((other) => [
    ...fileExtras(image, other),
    image.label && !other.label && "a label",
    ...Object.keys(image.metadata).map((name) => !Object.hasOwn(other.metadata, name) && `“${name}”`),
  ]);
  const list = listed(new Set(extras.filter(Boolean)));
  const unlike = others.length > 1 ? "some of the others" : named;
  return list && html`<p class="extras">Unlike ${unlike}, it has ${list}.</p>`;
}
