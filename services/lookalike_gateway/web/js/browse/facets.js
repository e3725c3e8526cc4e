// The ways into a collection: its folders, labels, places, keywords and discovered groups.

import { useGet } from "../answers.js";
import { within } from "../api.js";
import { Button } from "../controls.js";
import { count, plural } from "../format.js";
import { icon } from "../icons.js";
import { useList } from "../lists.js";
import { Picture } from "../pictures.js";
import { hrefIn, pathTo, route } from "../route.js";
import { collection } from "../server.js";
import { can } from "../session.js";
import { html, useState } from "../ui.js";

const PAGE = 30;
const VALUES = [8, 50, 1000];
// By their names in the route.
const FIELDS = {
  label: { field: "label" },
  country: { field: "file.country", title: "Countries" },
  city: { field: "file.city", title: "Places" },
  person: { field: "file.people", title: "People" },
  keyword: { field: "file.keywords", title: "Keywords" },
};

/** What the route's facet asks of a picture. */
export function facetConditions() {
  const { folder, ...chosen } = route.value;
  const values = Object.entries(FIELDS).map(
    ([name, { field }]) => chosen[name] && { field, operator: "in", operand: [chosen[name]] },
  );
  return [folder && { field: "id", operator: "prefix", operand: folder }, ...values].filter(Boolean);
}

export function Facets({ binSize }) {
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
    ${can("write") && link({ show: "bin" }, "Bin", binSize || null)}
    <${Section} title="Folders" list=${folders} leading=${above} item=${folderLink} />
    <${Section} title="Labels" list=${labels} item=${labelLink} />
    ${Object.entries(FIELDS).map(
      ([key, each]) => each.title && html`<${Commonest} name=${key} ...${each} />`,
    )}
    <${Section} title="Discovered groups" kind="covers" list=${groups} item=${groupLink} />
  </nav>`;
}

function Commonest({ name, field, title }) {
  const [step, setStep] = useState(0);
  const query = { name: field, values: VALUES[step] };
  const answer = useGet(pathTo("fields"), query);
  const { values = [], more_values: more } = answer.value?.items[0] ?? {};
  const list = {
    ...answer,
    items: values.map(({ value, images }) => ({ name: value, images })),
    more: more && step + 1 < VALUES.length,
    showMore: () => setStep(step + 1),
  };
  const item = (each) => link({ [name]: each.name }, each.name, each.images);
  return html`<${Section} title=${title} list=${list} item=${item} />`;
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
  const current = ["folder", "group", "show", ...Object.keys(FIELDS)].every(
    (field) => place[field] === route.value[field],
  );
  const { filter, sort } = place.group ? {} : route.value;
  const href = hrefIn("browse", { ...place, filter, sort });
  return { href, "aria-current": current ? "page" : null };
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
