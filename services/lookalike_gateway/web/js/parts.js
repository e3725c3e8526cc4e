// Stepping through the pages of a document, or the shots of a video.

import { useAnswer } from "./answers.js";
import { getAll, within } from "./api.js";
import { stepButtons } from "./controls.js";
import { count, partName } from "./format.js";
import { icon } from "./icons.js";
import { hrefIn, route } from "./route.js";
import { html } from "./ui.js";

/** The file as each page or shot shows it. Until they are known, that is the file alone. */
export function useParts(collection, image) {
  const path = within(collection, "parts", image.id);
  const load = async (signal) =>
    (await getAll(path, { signal }))
      .filter((part) => !part.region)
      .map((part) => ({ ...image, ...part }));
  return useAnswer(image.parts > 1 && `${path} ${image.sha256}`, load, null).value ?? [image];
}

export const offset = (part) => part?.page ?? part?.seconds ?? 0;

/** The link "Search with this". It keeps the filter, and makes a region a box that can be moved. */
export function searchHref({ id, part }) {
  const { region, ...position } = part ?? {};
  const named = Object.keys(position).length > 0 ? JSON.stringify(position) : null;
  return hrefIn("search", { id, part: named, box: region?.join(), filter: route.value.filter });
}

/** The same, as a tile's button. */
export function searchAction(image) {
  const named = { title: "Search with this", "aria-label": "Search with this" };
  return html`<a class="icon-button" href=${searchHref(image)} data-key="search ${image.id}" ...${named}>
    ${icon("search")}
  </a>`;
}

export function PartSlider({ parts, number, choose }) {
  if (parts.length < 2) return null;
  const { part } = parts[number];
  const noun = part.page ? "page" : "shot";
  const which = part.page ? partName(part) : `${partName(part)}, shot ${count(number + 1)}`;
  const name = `${which} of ${count(parts.length)}`;
  const canMove = (step) => parts[number + step];
  const [previous, next] = stepButtons(noun, canMove, (step) => choose(number + step));
  return html`<div class="parts">
    ${previous}
    <input
      type="range"
      aria-label="Which ${noun}"
      aria-valuetext=${name}
      max=${parts.length - 1}
      value=${number}
      onInput=${(event) => choose(Number(event.target.value))}
    />
    ${next}
    <output>${name}</output>
  </div>`;
}
