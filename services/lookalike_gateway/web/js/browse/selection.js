// Selecting several pictures, and what can be done to them.

import { post, send, within } from "../api.js";
import { Button, copyText } from "../controls.js";
import { asShown, moveToBin } from "../edits.js";
import { count, moment, plural } from "../format.js";
import { icon } from "../icons.js";
import { runJob } from "../jobs.js";
import { confirmed, toast } from "../notices.js";
import { download } from "../pictures.js";
import { route } from "../route.js";
import { can } from "../session.js";
import { html, signal, useLayoutEffect, useMemo, useRef } from "../ui.js";

// Chromium drops downloads that come at more than ten a second.
const DOWNLOAD_MILLISECONDS = 150;

/** The selected pictures' keys, or null while a click opens a picture. */
const selected = signal(null);
// A picture that takes the id of a selected one is not selected.
const keyOf = ({ id, sha256 }) => `${sha256} ${id}`;
const stop = () => void (selected.value = null);

export function SelectButtons({ list: { items, more } }) {
  const all = () => (selected.value = new Set(items.map(keyOf)));
  const toggle = () => (selected.value = selected.value ? null : new Set());
  if (!items?.length) return null;
  return html`<${Button} kind="small" symbol="check" aria-expanded=${!!selected.value} does=${toggle}>
      Select
    <//>
    ${selected.value && !more && html`<${Button} kind="small" does=${all}>Select all<//>`}`;
}

/** What a tile has for being selected. */
export function selectable(image) {
  const marks = html`<span class="tick">${icon("check")}</span>`;
  const checkbox = { role: "checkbox", "aria-checked": selected.value?.has(keyOf(image)) };
  return selected.value ? { marks, link: checkbox, actions: null } : { marks };
}

/** Surrounds a gallery of `images`. The selection ends with it. */
export function Selection({ images, children }) {
  const [anchor, bar, keys] = [useRef(), useRef(), selected.value];
  const chosen = useMemo(() => keys && images.filter((each) => keys.has(keyOf(each))), [images, keys]);
  useLayoutEffect(() => stop, []);

  /** With Shift, all from the one that was toggled last. */
  function toggle(event) {
    const id = event.target.closest(".tile").dataset.id;
    const placeOf = (wanted) => images.findIndex((image) => image.id === wanted);
    const ends = [placeOf(id), placeOf(event.shiftKey && keys ? anchor.current : id)];
    const [from, to] = ends.filter((place) => place >= 0).sort((a, b) => a - b);
    const next = new Set(keys);
    const verb = next.has(keyOf(images[placeOf(id)])) ? "delete" : "add";
    for (const image of images.slice(from, (to ?? from) + 1)) next[verb](keyOf(image));
    [selected.value, anchor.current] = [next, id];
    event.preventDefault();
  }
  const click = (event) => event.target.closest(keys ? "a.frame" : ".tick") && toggle(event);
  function press(event) {
    const tile = event.target.matches("a.frame") && event.target.closest(".tile");
    if (event.key === "Escape") return stop();
    if (!tile || event.altKey || event.metaKey) return;
    if (event.key === " ") return toggle(event);
    const leaves = keys && event.key === "Tab" && !event.shiftKey;
    const next = leaves ? bar.current : neighbour(tile, event.key);
    next?.querySelector("a, button").focus();
    if (next) event.preventDefault();
  }
  const action = (symbol, text, does) =>
    html`<${Button}
      kind="quiet"
      symbol=${symbol}
      aria-disabled=${!chosen.length}
      does=${() => chosen.length && does(route.value.collection, chosen)}
    >
      ${text}
    <//>`;

  return html`<div class="selectable" onClick=${click} onKeyDown=${press}>
    ${children}
    ${keys &&
    html`<div ref=${bar} class="card selection-bar" role="group" aria-label="Selection">
      <strong role="status">${count(chosen.length)} selected</strong>
      ${can("write") && action("review", "Label", label)}
      ${action("download", "Download", downloadAll)}
      ${can("write") && [action("link", "Share", share), action("trash", "To the bin", bin)]}
      <${Button} symbol="close" label="Stop selecting" does=${stop} />
    </div>`}
  </div>`;
}

/** The tile that an arrow key leads to. */
function neighbour(tile, key) {
  const tiles = [...tile.parentElement.querySelectorAll(".tile")];
  const place = tiles.indexOf(tile);
  const [before, after] = [tiles.slice(0, place).reverse(), tiles.slice(place + 1)];
  const inNextRow = (others) => {
    const top = others.find((each) => each.offsetTop !== tile.offsetTop)?.offsetTop;
    const middle = tile.offsetLeft + tile.offsetWidth / 2;
    return tiles.findLast((each) => each.offsetTop === top && each.offsetLeft <= middle);
  };
  if (key === "ArrowUp" || key === "ArrowDown") return inNextRow(key === "ArrowUp" ? before : after);
  return { ArrowLeft: before[0], ArrowRight: after[0] }[key];
}

async function label(collection, images) {
  let typed = "";
  const content = html`<label class="field">
    Label
    <input maxlength="256" onInput=${(event) => (typed = event.target.value.trim())} />
  </label>`;
  const title = `Label ${plural(images.length, "picture")}`;
  const text = "This replaces the labels that they have. Leave it empty to remove them.";
  if (!(await confirmed({ title, text, content, action: "Save", kind: "primary" }))) return;
  const json = { ...asShown(images), label: typed || null };
  await runJob(post(within(collection, "labels"), { json }));
}

async function bin(collection, images) {
  const job = await moveToBin(collection, images);
  stop();
  await runJob(job);
}

/** Those that did not come stay selected, to be tried again. */
async function downloadAll(_, images) {
  const left = new Set(images.map(keyOf));
  let [cancelled, why] = [false, ""];
  const tally = () => `Downloaded ${count(images.length - left.size)} of ${count(images.length)}.`;
  for (const image of images) {
    if (cancelled) break;
    toast(`${tally()} Your browser may ask first.`, { Cancel: async () => (cancelled = true) });
    await download(image).then(
      () => left.delete(keyOf(image)),
      (error) => (why ||= `${image.id}: ${error.message}`),
    );
    await new Promise((resolve) => setTimeout(resolve, DOWNLOAD_MILLISECONDS));
  }
  if (!left.size) return toast(tally());
  selected.value &&= left;
  toast(`${tally()} The rest are still selected. ${why}`, {});
}

async function share(collection, images) {
  const [json, path] = [asShown(images), within(collection, "shares")];
  const title = `Share ${plural(images.length, "picture")}?`;
  const text =
    "Anyone with the link can see and download them, with their labels, fields and places. " +
    "It shows nothing else.";
  const question = { title, text, names: json.ids, action: "Make a link", kind: "primary" };
  if (!(await confirmed(question))) return;
  const { id, url, expires_at: end } = await post(path, { json });
  const link = new URL(url.slice(url.indexOf("#")), location.href).href;
  const Undo = () =>
    send(`${path}/${id}`, { method: "DELETE" }).then(() => toast("The link no longer works."));
  toast(`The link works until ${moment(end)}.`, {
    "Copy the link": () => copyText(link, "Copied the link."),
    Undo,
  });
}
