// A collection's pictures: all of them, or those of one label or discovered group.

import { get, within } from "../api.js";
import { collectionNamed, listen } from "../collections.js";
import { showDetails } from "../details.js";
import { fill, h } from "../dom.js";
import { noPictures } from "../empty.js";
import { count } from "../format.js";
import { pagedList, tile } from "../gallery.js";
import { icon } from "../icons.js";
import { notice, toast } from "../notices.js";
import { href } from "../route.js";
import { latestOnly } from "../timing.js";
import { modelPanel } from "./model.js";

const PAGE = 60;
const FACETS = [
  { field: "label", path: "labels", title: "Labels", name: (name) => name },
  { field: "group", path: "groups", title: "Discovered groups", name: (name) => `Group ${name}` },
];

export function browseView(collection) {
  const [facets, content] = [h("nav.facets", { "aria-label": "Labels and groups" }), h("div")];
  const model = modelPanel(collection);
  const element = h("div", {}, model.element, h("div.library", {}, facets, content));
  const nextList = latestOnly();
  const pages = {};
  let list = {};

  function show(route, signal, { fresh }) {
    const refresh = () => loadFacets(route, signal);
    if (fresh || list.key !== keyOf(route)) showList(route);
    model.show();
    showFacets(route);
    if (route.open) open(route.open, signal).catch((e) => signal.aborted || toast(e.message));
    else refresh();
    listen("deleted", signal, (id) => {
      const place = list.items.findIndex((image) => image.id === id);
      if (place >= 0) list.items.splice(place, 1);
    });
    listen("collections", signal, () => {
      model.show();
      refresh();
      // A long list is left alone, since someone may be far down it.
      const grown = collectionNamed(collection)?.images > list.images;
      if (!list.items.length || (grown && list.items.length < PAGE)) showList(route);
    });
  }

  function showList(route) {
    const { label, group } = route;
    const path = group
      ? within(collection, "groups", group, "images")
      : within(collection, "images");
    const gone = () => notice("picture", "No pictures here", "Choose another label or group.");
    const paged = pagedList(h("ul.gallery"), path, {
      query: { filter: label && JSON.stringify({ label }) },
      limit: PAGE,
      signal: nextList(),
      render: (image) => browseTile(image, route),
      empty: () => (label || group ? gone() : noPictures(collection)),
    });
    list = { ...paged, key: keyOf(route), images: collectionNamed(collection)?.images };
    fill(content, paged.element);
    scrollTo(0, 0);
  }

  async function open(id, signal) {
    await list.started;
    const listed = list.items.find((image) => image.id === id);
    const image = listed ?? (await get(within(collection, "images", id), { signal }));
    if (!signal.aborted) showDetails(collection, image, list.items, signal);
  }

  function loadFacets(route, signal) {
    if (!collectionNamed(collection)?.model) return;
    for (const { path } of FACETS) {
      const limit = Math.max(pages[path]?.items.length ?? 0, 100);
      loadFacet(path, { limit: Math.min(limit, 1000) }, route, signal);
    }
  }

  async function loadFacet(path, query, route, signal) {
    try {
      const page = await get(within(collection, path), { query, signal });
      if (query.cursor) page.items.unshift(...pages[path].items);
      pages[path] = page;
      showFacets(route);
    } catch (error) {
      if (!signal?.aborted) toast(`The ${path} did not load. ${error.message}`);
    }
  }

  function showFacets(route) {
    const link = (fields, text, images) => {
      const target = href({ view: "browse", collection, ...fields });
      const current = keyOf(fields) === keyOf(route) && "page";
      const attributes = { href: target, "aria-current": current, "data-key": target, title: text };
      return h("a", attributes, h("span", {}, text), h("span.count", {}, count(images)));
    };
    const section = ({ field, path, title, name }) => {
      const { items = [], next_cursor: cursor } = pages[path] ?? {};
      const onclick = () => loadFacet(path, { cursor }, route);
      return [
        items.length > 0 && h("h2", {}, title),
        items.map((each) => link({ [field]: each.name }, name(each.name), each.images)),
        cursor && h("button.link", { onclick }, `More ${path}`),
      ];
    };
    const all = link({}, "All pictures", collectionNamed(collection)?.images ?? 0);
    fill(facets, all, FACETS.map(section));
  }

  return { element, show };
}

const keyOf = ({ label, group }) => href({ label, group });

function browseTile(image, route) {
  const details = { href: href({ ...route, open: image.id }), title: "Details" };
  return tile(image, {
    href: href({ view: "search", collection: route.collection, id: image.id }),
    actions: h(
      "a.icon-button",
      { ...details, "aria-label": `Details of ${image.id}` },
      icon("info"),
    ),
  });
}
