// The bar at the top: which collection, which view, and who is signed in.

import { collectionNamed, collections } from "./collections.js";
import { fill, h } from "./dom.js";
import { capital } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { go, href } from "./route.js";
import { can, me, signOut } from "./session.js";

const TABS = { search: "search", browse: "search", add: "write", duplicates: "search" };

export const header = h("header.bar");

export function showHeader({ view, collection }) {
  const tab = (name) => {
    const link = { href: href({ view: name, collection }), "data-key": name };
    const current = { "aria-current": name === view && "page" };
    return h("a", { ...link, ...current }, icon(name), capital(name));
  };
  const tabs = Object.keys(TABS).filter((name) => can(TABS[name]));
  const busy = collectionNamed(collection)?.idle === false;
  const jobs = href({ view: can("write") ? "add" : "browse", collection });
  const logo = h("img", { src: "/static/icon.svg", alt: "Lookalike", width: 26, height: 26 });
  const word = h("span", { "aria-hidden": "true" }, "Lookalike");
  fill(
    header,
    h(
      "div.row.place",
      {},
      h("a.brand", { href: href({ view: "search", collection }), "data-key": "home" }, logo, word),
      switcher(view, collection),
    ),
    h("nav", { "aria-label": "Views" }, tabs.map(tab)),
    h(
      "div.row.end",
      {},
      busy && h("a.working", { href: jobs }, "Working"),
      !can("write") && h("span.badge", { title: "This key cannot change anything." }, "Read only"),
      h("a.api", { href: "/docs" }, "API"),
      iconButton("leave", "Sign out", signOut, { title: `Sign out (${me.role} key)` }),
    ),
  );
}

function switcher(view, collection) {
  if (!collections.length) return null;
  const option = ({ name }) => h("option", { selected: name === collection }, name);
  const onchange = (event) => go({ view, collection: event.target.value });
  return h(
    "select.switcher",
    { "aria-label": "Collection", "data-key": "collection", onchange },
    !collectionNamed(collection) && h("option", { selected: true, disabled: true }, "Choose…"),
    collections.map(option),
  );
}
