// The pages of a document, the shots of a video and the regions of a long picture.

import { useAnswer } from "./answers.js";
import { getAll, within } from "./api.js";
import { stepButtons } from "./controls.js";
import { count, partName } from "./format.js";
import { icon } from "./icons.js";
import { hrefIn, route } from "./route.js";
import { html, useState } from "./ui.js";

/** The file as each page or shot shows it. Until they are known, that is the file alone. */
export function useParts(collection, image) {
  const path = within(collection, "parts", image.id);
  const load = async (signal) =>
    (await getAll(path, { signal }))
      .filter((part) => !part.region)
      .map((part) => ({ ...image, ...part }));
  return useAnswer(image.parts > 1 && `${path} ${image.sha256}`, load, null).value ?? [image];
}

/** A part as a link spells it, and back. `{}` is the whole file, or its first part. */
export const partText = (part) => part && JSON.stringify(part);

export function parsePart(text) {
  try {
    const part = JSON.parse(text);
    return (part.region?.map(Number).length ?? 4) === 4 ? part : null;
  } catch {
    return null;
  }
}

/**
 * The opened file as it is `shown`: at the route's part, or else as it was `found`. That lies in
 * the part with this `number`, and is `matched` if it is the page or the shot that was found.
 */
export function useShown(image, found) {
  const parts = useParts(route.value.collection, image);
  const offset = (part) => part?.page ?? part?.seconds ?? 0;
  const numberOf = (part) =>
    parts.findLastIndex((each, n) => !n || offset(each.part) <= offset(part));
  const part = parsePart(route.value.at) ?? found?.part ?? {};
  const number = numberOf(part);
  const matched = found && number === numberOf(found.part) && part.page === found.part?.page;
  const known = [found, parts[number]].find((each) => partText(each?.part) === partText(part));
  const shown = known ?? (Object.keys(part).length ? drawnAt(parts[number], part) : image);
  return { parts, number, shown, matched };
}

/** The service draws any second or region, also one that it does not list. */
function drawnAt(listed, part) {
  const at = (url) => `${url.split("?")[0]}?${new URLSearchParams(part)}`;
  const urls = { thumbnail_url: at(listed.thumbnail_url), preview_url: at(listed.preview_url) };
  return { ...listed, ...urls, part, region: part.region };
}

/** The link "Search with this". It keeps the filter, and makes a region a box that can be moved. */
export function searchHref({ id, part }) {
  const { region, ...position } = part ?? {};
  const named = Object.keys(position).length > 0 ? partText(position) : null;
  return hrefIn("search", { id, part: named, box: region?.join(), filter: route.value.filter });
}

/** The same, as a tile's button. */
export function searchAction(image) {
  const named = { title: "Search with this", "aria-label": "Search with this" };
  return html`<a
    class="icon-button"
    href=${searchHref(image)}
    data-key="search ${image.id}"
    ...${named}
  >
    ${icon("search")}
  </a>`;
}

/** A drag chooses only where it ends, since a browser limits how often the route may change. */
export function PartSlider({ parts, number: chosen, choose }) {
  const [dragged, drag] = useState(null);
  if (parts.length < 2) return null;
  const number = dragged ?? chosen;
  const { part } = parts[number];
  function release({ target }) {
    drag(null);
    choose(target.valueAsNumber);
  }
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
      onInput=${({ target: { valueAsNumber: to } }) => drag(to === chosen ? null : to)}
      onChange=${release}
    />
    ${next}
    <output>${name}</output>
  </div>`;
}
