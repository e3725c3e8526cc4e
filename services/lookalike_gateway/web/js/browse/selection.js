// Selecting several pictures, and what can be done to them. Only those in the list count.

import { form, get, post, send, within } from "../api.js";
import { Button, copyText } from "../controls.js";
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

/** The selected ids, or null while a click opens a picture. */
const selected = signal(null);
const stop = () => void (selected.value = null);

export function SelectButtons({ list: { items, more } }) {
  const all = () => (selected.value = new Set(items.map(({ id }) => id)));
  const toggle = () => (selected.value = selected.value ? null : new Set());
  if (!items?.length) return null;
  return html`<${Button} kind="small" symbol="check" aria-expanded=${!!selected.value} does=${toggle}>
      Select
    <//>
    ${selected.value && !more && html`<${Button} kind="small" does=${all}>Select all<//>`}`;
}

/** What a tile has for being selected. */
export function selectable(id) {
  const marks = html`<span class="tick">${icon("check")}</span>`;
  const checkbox = { role: "checkbox", "aria-checked": selected.value?.has(id) };
  return selected.value ? { marks, link: checkbox, actions: null } : { marks };
}

/** Surrounds a gallery of `images`. The selection ends with it. */
export function Selection({ images, children }) {
  const [anchor, bar, ids] = [useRef(), useRef(), selected.value];
  const chosen = useMemo(() => (ids ? images.filter(({ id }) => ids.has(id)) : []), [images, ids]);
  useLayoutEffect(() => stop, []);

  /** With Shift, all from the one that was toggled last. */
  function toggle(event) {
    const id = event.target.closest(".tile").dataset.id;
    const placeOf = (wanted) => images.findIndex((image) => image.id === wanted);
    const ends = [placeOf(id), placeOf(event.shiftKey && ids ? anchor.current : id)];
    const [from, to] = ends.filter((place) => place >= 0).sort((a, b) => a - b);
    const next = new Set(ids);
    for (const image of images.slice(from, (to ?? from) + 1))
      next[ids?.has(id) ? "delete" : "add"](image.id);
    [selected.value, anchor.current] = [next, id];
    event.preventDefault();
  }
  const click = (event) => event.target.closest(ids ? "a.frame" : ".tick") && toggle(event);
  function press(event) {
    const tile = event.target.matches("a.frame") && event.target.closest(".tile");
    if (event.key === "Escape") return stop();
    if (!tile || event.altKey || event.metaKey) return;
    if (event.key === " ") return toggle(event);
    const leaves = ids && event.key === "Tab" && !event.shiftKey;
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
    ${ids &&
    html`<div ref=${bar} class="card selection-bar" role="group" aria-label="Selection">
      <strong role="status">${count(chosen.length)} selected</strong>
      ${can("write") && action("review", "Label", label)}
      ${action("download", "Download", downloadAll)}
      ${can("write") && [action("link", "Share", share), action("trash", "To the bin", moveToBin)]}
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

/** A manifest makes it one job. */
async function label(collection, images) {
  let typed = "";
  const content = html`<label class="field">
    Label
    <input maxlength="256" onInput=${(event) => (typed = event.target.value.trim())} />
  </label>`;
  const title = `Label ${plural(images.length, "picture")}`;
  const text = "This replaces the labels that they have. With none, it removes them.";
  if (!(await confirmed({ title, text, content, action: "Save", kind: "primary" }))) return;
  await get(within(collection)); // If it has been deleted, a manifest would make it anew.
  const rows = images.map(({ id }) => `${JSON.stringify({ id, label: typed || null })}\n`);
  const body = form({ manifest: new File(rows, "labels.jsonl"), exact_ids: true });
  await runJob(post(within(collection, "images"), { body }));
}

async function moveToBin(collection, images) {
  const job = await post(within(collection, "bin"), { json: { ids: images.map(({ id }) => id) } });
  stop();
  await runJob(job);
}

/** Those that did not come stay selected, to be tried again. */
async function downloadAll(_, images) {
  const left = new Set(images.map(({ id }) => id));
  let [cancelled, why] = [false, ""];
  const tally = () => `Downloaded ${count(images.length - left.size)} of ${count(images.length)}.`;
  for (const image of images) {
    if (cancelled) break;
    toast(`${tally()} Your browser may ask first.`, { Cancel: async () => (cancelled = true) });
    await download(image).then(
      () => left.delete(image.id),
      (error) => (why ||= `${image.id}: ${error.message}`),
    );
    await new Promise((resolve) => setTimeout(resolve, DOWNLOAD_MILLISECONDS));
  }
  if (!left.size) return toast(tally());
  selected.value &&= left;
  toast(`${tally()} The rest are still selected. ${why}`, {});
}

async function share(collection, images) {
  const [ids, path] = [images.map(({ id }) => id), within(collection, "shares")];
  const title = `Share ${plural(ids.length, "picture")}?`;
  const text =
    "Anyone with the link can see and download them, with their labels, fields and places. " +
    "It shows nothing else.";
  if (!(await confirmed({ title, text, names: ids, action: "Make a link", kind: "primary" }))) return;
  const { id, url, expires_at: end } = await post(path, { json: { ids } });
  const link = new URL(url.slice(url.indexOf("#")), location.href).href;
  const Undo = () => send(`${path}/${id}`, { method: "DELETE" }).then(() => toast("It has ended."));
  toast(`The link works until ${moment(end)}.`, {
    "Copy the link": () => copyText(link, "Copied the link."),
    Undo,
  });
}
