// The ways into a collection: its folders, its labels, and the groups that were discovered in it.

import { within } from "../api.js";
import { Button } from "../controls.js";
import { count, plural } from "../format.js";
import { icon } from "../icons.js";
import { useList } from "../lists.js";
import { Picture } from "../pictures.js";
import { hrefIn, route } from "../route.js";
import { collection } from "../server.js";
import { html } from "../ui.js";

const PAGE = 30;

export function Facets() {
  const { name, images, model } = collection.value;
  const { folder = "" } = route.value;
  const folders = useList(within(name, "subfolders"), { query: { prefix: folder }, limit: PAGE });
  const labels = useList(within(name, "labels"), { limit: PAGE });
  const groups = useList(model && within(name, "groups"), { limit: PAGE });
  // "a/b/" lies within "a/".
  const above = [...folder.matchAll(/\//g)].map(({ index }) => ({
    name: folder.slice(0, index + 1),
  }));
  return html`<nav class="facets" aria-label="Folders, labels and groups">
    ${link({}, "All pictures", images)}
    <${Section} title="Folders" list=${folders} leading=${above} item=${folderLink} />
    <${Section} title="Labels" list=${labels} item=${labelLink} />
    <${Section} title="Discovered groups" kind="covers" list=${groups} item=${groupLink} />
  </nav>`;
}

function Section({ title, kind, leading = [], list, item }) {
  const { items = [], more, showMore, error, retry } = list;
  const all = [...leading, ...items];
  if (!all.length && !error) return null;
  return html`<h2>${title}</h2>
    <ul class=${kind}>
      ${all.map((each) => html`<li key=${each.name}>${item(each)}</li>`)}
    </ul>
    ${more && html`<${Button} kind="link" does=${showMore}>More ${title.toLowerCase()}<//>`}
    ${error &&
    !items.length &&
    html`<${Button} kind="link" title=${error.message} does=${retry}>Load them again<//>`}`;
}

function target(place) {
  const current = ["folder", "label", "group"].every(
    (field) => place[field] === route.value[field],
  );
  const filter = place.group ? null : route.value.filter;
  return { href: hrefIn("browse", { ...place, filter }), "aria-current": current ? "page" : null };
}

function link(place, text, images, { symbol, ...attributes } = {}) {
  return html`<a title=${text} ...${{ ...target(place), ...attributes }}>
    ${symbol && icon(symbol)}
    <span>${text}</span>
    <span class="count">${images && count(images)}</span>
  </a>`;
}

const labelLink = ({ name, images }) => link({ label: name }, name, images);

function folderLink({ name, images }) {
  const steps = name.split("/").slice(0, -1);
  return link({ folder: name }, steps.at(-1), images, {
    symbol: "folder",
    style: { "--depth": steps.length - 1 },
  });
}

function groupLink({ name, images, cover }) {
  const title = `Group ${name}, ${plural(images, "picture")}`;
  return html`<a class="frame" title=${title} aria-label=${title} ...${target({ group: name })}>
    ${cover && html`<${Picture} image=${cover} />`}
    <span class="badge">${count(images)}</span>
  </a>`;
}
