// The query's side of the search view: its picture, its objects, and what is selected of it.

import { answerCache } from "../answers.js";
import { form, fromBase64, post } from "../api.js";
import { Button, copyText } from "../controls.js";
import { dimensions, dotted, fileName, partName } from "../format.js";
import { PartSlider, parsePart, partText } from "../parts.js";
import { change, pathTo, route } from "../route.js";
import { revision } from "../server.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { queryBox } from "./query.js";
import { KEYS, Stage } from "./stage.js";

const SWATCH_PIXELS = 112;
const HINT = "Drag a box or pick an object to search with a part.";

const useSegmented = answerCache(8);

/** The answer with the query picture's `width`, `height`, `pages`, `objects` and JPEG `blob`. */
export function useQueryPreview(picture) {
  const path = pathTo("segment");
  async function load(signal, before) {
    const body = form({ ...picture.fields, preview: true });
    const { preview, ...found } = await post(path, { body, signal });
    if (preview === before?.preview) return before;
    return { ...found, preview, blob: new Blob([fromBase64(preview)], { type: "image/jpeg" }) };
  }
  // A stored picture can be replaced. An upload cannot.
  const version = picture?.fields.id ? revision.value : null;
  return useSegmented(picture && JSON.stringify([path, picture.key]), load, version);
}

/** `object` is the one that the service searched with, once that is known. */
export function QueryPanel({ picture, preview: { value: found, error, retry }, object }) {
  const { mode, object: number = 0 } = route.value;
  const [[lit, light], position] = [useState(null), parsePart(route.value.part)];
  const box = mode === "object" ? null : queryBox();
  object = mode === "object" && (queryBox() ? object : found?.objects[number]);
  const part = box ? "Searching with the box." : object && "Searching with one object.";
  const about = dotted(position && partName(position), found && dimensions(found));
  const choose = (each) => (route.value.text ? setBox(each.box.map(Math.round)) : setObject(each));
  const swatch = (each) =>
    html`<${Swatch}
      key=${each.number}
      object=${each}
      found=${found}
      pressed=${each.number === object?.number}
      choose=${choose}
      light=${light}
    />`;
  const share = () => copyText(location.href, "Link copied. It opens for anyone who has a key.");

  return html`<aside class="query" aria-label="Query">
    <div class="query-picture">
      ${found
        ? html`<${Stage}
            preview=${found}
            box=${box}
            outline=${object?.outline}
            lit=${lit}
            onBox=${setBox}
            onObject=${choose}
          />`
        : html`<${NoPreview} error=${error} retry=${retry} />`}
      <p class="hint keys">${KEYS}</p>
    </div>
    <${Pages} found=${found} page=${position?.page} />
    <div class="query-name">
      <h1 title=${picture.name}>${fileName(picture.name)}</h1>
      <span class="muted">${about}</span>
      ${picture.fields.id && html`<${Button} symbol="link" label="Copy link" does=${share} />`}
    </div>
    <div class="swatches">${found?.objects.map(swatch)}</div>
    <div class="selection">
      ${part || (found && HINT)}
      ${part && html`<${Button} kind="link" does=${() => setBox(null)}>Use the whole picture<//>`}
    </div>
  </aside>`;
}

export function NoPreview({ error, retry }) {
  return html`<div class="frame whole blank ${error ? "" : "pending"}">
    ${error &&
    html`<span>The picture cannot be shown.</span>
      <${Button} kind="small" does=${retry}>Load it again<//>`}
  </div>`;
}

/** A document's pages. Their count stays while another loads, so the slider keeps the focus. */
function Pages({ found, page = 1 }) {
  const count = useRef(0);
  count.current = found ? found.pages : count.current;
  const parts = Array.from({ length: count.current }, (_, n) => ({ part: { page: n + 1 } }));
  const choose = (n) => change({ part: partText(parts[n].part), box: null, object: null });
  return html`<${PartSlider}
    parts=${parts}
    number=${Math.min(page, parts.length) - 1}
    choose=${choose}
  />`;
}

function setBox(box) {
  const { mode } = route.value;
  change({
    box: box?.join(),
    object: null,
    ...(mode === "object" && { mode: null, groups: null }),
  });
}

const setObject = ({ number }) => change({ mode: "object", object: number, box: null });

/** A button that shows an object, cut out along its outline. */
function Swatch({ object, found, pressed, choose, light }) {
  const canvas = useRef();
  useLayoutEffect(() => void cutOut(canvas.current, object, found), [found]);
  const [on, off] = [() => light(object.number), () => light(null)];
  const events = { onPointerEnter: on, onFocus: on, onPointerLeave: off, onBlur: off };
  const label = `Search with object ${object.number}`;
  return html`<button
    class="swatch"
    title=${label}
    aria-label=${label}
    aria-pressed=${pressed}
    onClick=${() => choose(object)}
    ...${events}
  >
    <canvas ref=${canvas} width=${SWATCH_PIXELS} height=${SWATCH_PIXELS} />
  </button>`;
}

async function cutOut(canvas, { outline, box: [x, y, across, down] }, { width, height, blob }) {
  const [bitmap, context] = [await createImageBitmap(blob), canvas.getContext("2d")];
  const zoom = SWATCH_PIXELS / Math.max(across, down, 1);
  context.reset();
  context.translate(SWATCH_PIXELS / 2, SWATCH_PIXELS / 2);
  context.scale(zoom, zoom);
  context.translate(-x - across / 2, -y - down / 2);
  context.clip(new Path2D(`M${outline.join(" ")}Z`));
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
}
