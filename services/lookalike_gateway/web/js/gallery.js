// Grids of thumbnails, and lists that load as they are scrolled.

import { get } from "./api.js";
import { listen } from "./collections.js";
import { fill, h } from "./dom.js";
import { fileName } from "./format.js";
import { errorNotice } from "./notices.js";
import { thumbnail } from "./pictures.js";

// A strip would take a whole row, or leave no room for its name, so it is cropped.
const RATIOS = { least: 0.75, most: 2.2 };
const PLACEHOLDER_RATIOS = [1.5, 1, 1.33, 1.5, 0.8, 1.33, 1.5, 1, 1.5, 1.33, 0.8, 1.5];

const tilesOf = (id) => document.querySelectorAll(`.tile[data-id="${CSS.escape(id)}"]`);
listen("deleted", undefined, (id) => tilesOf(id).forEach((each) => each.remove()));
listen("edited", undefined, ({ id, label }) =>
  tilesOf(id).forEach((each) => fill(each.querySelector(".label"), label)),
);

/** A thumbnail that links to `href`, with `marks` drawn on it and `actions` at hand. */
export function tile(image, { href, marks, actions, note }) {
  const ratio = Math.min(Math.max(image.width / image.height, RATIOS.least), RATIOS.most);
  const link = { href, "data-key": `open ${image.id}` };
  return h(
    "li.tile",
    { "--ratio": ratio, "data-id": image.id },
    h("a.frame", link, thumbnail(image, image.id), marks),
    actions && h("div.actions", {}, actions),
    h("div.name", { title: image.id }, fileName(image.id)),
    h("div.caption", {}, h("span.label", {}, image.label), note && h("span.note", {}, note)),
  );
}

export function placeholders() {
  const blank = (ratio) => h("li.tile", { "--ratio": ratio }, h("div.frame"), h("div.caption"));
  const attributes = { role: "status", "aria-label": "Loading" };
  return h("ul.gallery.placeholders", attributes, PLACEHOLDER_RATIOS.map(blank));
}

/**
 * Append a paged list's items to `list`, a page whenever its end nears the screen.
 * Gives the element to show, and the `items` so far.
 */
export function pagedList(list, path, { query, limit, signal, render, empty }) {
  const items = [];
  const end = h("div.list-end", {}, placeholders());
  let cursor = null;

  async function loadMore() {
    observer.disconnect();
    try {
      const page = await get(path, { query: { ...query, cursor, limit }, signal });
      items.push(...page.items);
      list.append(...page.items.map(render));
      cursor = page.next_cursor;
      fill(end, !cursor && !items.length && empty());
      if (cursor) observer.observe(end);
    } catch (error) {
      if (!signal.aborted) fill(end, errorNotice("This list did not load", error, loadMore));
    }
  }

  const near = (entries) => entries.at(-1).isIntersecting && loadMore();
  const observer = new IntersectionObserver(near, { rootMargin: "900px" });
  signal.addEventListener("abort", () => observer.disconnect());
  return { element: h("div", {}, list, end), items, started: loadMore() };
}
