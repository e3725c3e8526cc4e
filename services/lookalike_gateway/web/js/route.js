// Where the user is. It lives in the URL's fragment, so that Back works and links can be shared.
// This is its only copy: views read `route`, and are drawn again when it changes.

import { pairs, within } from "./api.js";
import { signal } from "./ui.js";

const LISTS = ["like", "unlike"];
const CLOSED = { open: null, at: null, beside: null };

/** The fragment's fields, as text. `like` and `unlike` are lists. */
export const route = signal(parse(location.hash));

// How far each step of the history was scrolled, and what had the focus.
const places = new Map();
let step = Math.random();

export const href = (fields) => `#${new URLSearchParams(pairs(fields))}`;

/** A link to another view of the present collection. */
export const hrefIn = (view, fields) =>
  href({ view, collection: route.value.collection, ...fields });

/** A path of the API under the present collection. */
export const pathTo = (...parts) => within(route.value.collection, ...parts);

/** Go somewhere else, and start at its top. */
export function go(fields) {
  visit(href(fields));
  scrollTo(0, 0);
}

/** Stay here, with some fields changed. Null removes one. */
export const change = (fields) => visit(href({ ...route.peek(), ...fields }));

/** The same, with no new step in the history. */
export function correct(fields) {
  history.replaceState(history.state, "", href({ ...route.peek(), ...fields }));
  route.value = parse(location.hash);
}

/** Leave what is opened. Where opening it was a step in the history, that step is undone. */
export function closeOpened() {
  if (history.state?.opens) history.back();
  else correct(CLOSED);
}

function visit(hash) {
  if (hash === location.hash) return;
  const next = parse(hash);
  leave();
  step = Math.random();
  history.pushState({ step, opens: Boolean(next.open) && samePlace(next, route.peek()) }, "", hash);
  route.value = next;
}

function leave() {
  places.set(step, { top: scrollY, focus: document.activeElement?.dataset.key });
}

async function comeBack({ top = 0, focus } = {}) {
  // One frame draws the view. The next draws the part of a long list that has come into sight.
  await new Promise(requestAnimationFrame);
  scrollTo(0, top);
  await new Promise(requestAnimationFrame);
  if (!focus) return;
  document.querySelector(`[data-key="${CSS.escape(focus)}"]`)?.focus({ preventScroll: true });
}

function parse(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const lists = LISTS.map((name) => [name, fields.getAll(name)]);
  return { view: "search", ...Object.fromEntries([...fields, ...lists]) };
}

function samePlace(a, b) {
  return href({ ...a, ...CLOSED }) === href({ ...b, ...CLOSED });
}

history.scrollRestoration = "manual";
history.replaceState({ step }, "");

addEventListener("popstate", () => {
  const before = route.peek();
  leave();
  step = history.state?.step ?? Math.random();
  history.replaceState({ ...history.state, step }, "");
  route.value = parse(location.hash);
  if (!samePlace(before, route.peek())) comeBack(places.get(step));
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(link.hash);
  if (!route.peek().open) scrollTo(0, 0);
});
