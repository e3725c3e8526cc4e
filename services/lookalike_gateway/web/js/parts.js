// Stepping through the pages of a document, or the shots of a video.

import { useAnswer } from "./answers.js";
import { getAll, within } from "./api.js";
import { stepButtons } from "./controls.js";
import { count, partName } from "./format.js";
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

/** The route's fields that search with a part. A region becomes a box, which can be moved. */
export function asQuery(part) {
  const { region, ...position } = part ?? {};
  const named = Object.keys(position).length > 0;
  return { part: named ? JSON.stringify(position) : null, box: region?.join() };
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
