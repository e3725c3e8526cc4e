// The query's side of the search view: its picture, its objects, and what is selected of it.

import { fill, h } from "../dom.js";
import { chooser } from "../files.js";
import { dimensions, fileName } from "../format.js";
import { icon } from "../icons.js";
import { attempt, toast } from "../notices.js";
import { fetchPreview } from "../pictures.js";
import { change, currentRoute } from "../route.js";
import { PICTURE_TYPES, boxOf, searchWithFiles } from "./query.js";
import { stage } from "./stage.js";

const SWATCH_PIXELS = 112;
const HINT = "Drag a box or pick an object to search with a part.";

function onBox(box) {
  const { mode } = currentRoute();
  change({ box: box?.join(), object: null, mode: mode === "object" ? null : mode });
}

const onObject = (object) => change({ mode: "object", object, box: null, like: [] });

/** Gives the `element`, a promise of the `preview` (null if it failed), and `select`. */
export function queryPanel(collection, query, signal) {
  const blank = h("div.frame.whole.pending", { "--ratio": 1.5 });
  const picture = h("div.query-picture", {}, blank);
  const [size, hint, swatches] = [h("span.muted"), h("div.selection"), h("div.swatches")];
  const share = h("button.button.quiet", { onclick: attempt(copyLink) }, icon("link"), "Copy link");
  const input = { accept: PICTURE_TYPES };
  const element = h(
    "aside.query",
    { "aria-label": "Query" },
    picture,
    h("div.query-name", {}, h("h1", { title: query.name }, fileName(query.name)), size),
    swatches,
    hint,
    h(
      "div.row.query-actions",
      {},
      chooser("button.button", "picture", "Another picture", input, searchWithFiles),
      query.id && share,
    ),
  );
  let board = null;

  async function load() {
    const found = await fetchPreview(collection, query, signal);
    const bitmap = await createImageBitmap(found.blob);
    board = stage(found, { onBox, onObject });
    fill(picture, board.element, h("p.hint.keys", {}, board.keys));
    fill(size, dimensions(found));
    fill(
      swatches,
      found.objects.map((object) => swatch(object, found, bitmap, board)),
    );
    bitmap.close();
    return found;
  }

  // The search fails for the same reason, and says so.
  const preview = load().catch(() => {
    blank.classList.replace("pending", "missing");
    return null;
  });

  /** Show the route's box, or the `object` that the service searched with. */
  async function select(route, object) {
    const found = await preview;
    if (!found) return;
    const byObject = route.mode === "object";
    object ??= byObject && !route.box ? found.objects[route.object ?? 0] : null;
    const box = byObject ? null : boxOf(route);
    board.select({ box, outline: object?.outline });
    [...swatches.children].forEach((each, i) => (each.ariaPressed = i === object?.number));
    const part = box ? "Searching with the box." : object && "Searching with one object.";
    const clear = h("button.link", { onclick: () => onBox(null) }, "Use the whole picture");
    fill(hint, part ? [h("span", {}, part), clear] : HINT);
  }

  return { element, preview, select };
}

/** A button that shows an object, cut out along its outline. */
function swatch({ number, outline, box: [x, y, across, down] }, { width, height }, bitmap, board) {
  const canvas = h("canvas", { width: SWATCH_PIXELS, height: SWATCH_PIXELS });
  const context = canvas.getContext("2d");
  const zoom = SWATCH_PIXELS / Math.max(across, down, 1);
  context.translate(SWATCH_PIXELS / 2, SWATCH_PIXELS / 2);
  context.scale(zoom, zoom);
  context.translate(-x - across / 2, -y - down / 2);
  context.clip(new Path2D(`M${outline.join(" ")}Z`));
  context.drawImage(bitmap, 0, 0, width, height);
  const [light, dim] = [() => board.light(number), () => board.light(null)];
  const events = { onpointerenter: light, onfocus: light, onpointerleave: dim, onblur: dim };
  const label = `Search with object ${number}`;
  const onclick = () => onObject(number);
  return h("button.swatch", { ...events, onclick, title: label, "aria-label": label }, canvas);
}

async function copyLink() {
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (!navigator.clipboard) return toast("Copy the address from the browser's bar to share it.");
  await navigator.clipboard.writeText(location.href);
  toast("Link copied. It opens for anyone who has a key.");
}
