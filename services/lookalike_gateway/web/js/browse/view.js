// A collection's pictures: all of them, or those of a folder, a label or a discovered group.

import { within } from "../api.js";
import { Toolbar } from "../controls.js";
import { Details } from "../details.js";
import { NoPictures } from "../empty.js";
import { conditions, filterText, inPlainWords } from "../filter/conditions.js";
import { FILTER_PANEL, RemoveFilter, filterChips, filterWarnings } from "../filter/form.js";
import { plural } from "../format.js";
import { Gallery, Placeholders } from "../gallery.js";
import { useList } from "../lists.js";
import { Failure, Notice, loadFailure } from "../notices.js";
import { searchAction } from "../parts.js";
import { href, route } from "../route.js";
import { collection } from "../server.js";
import { html } from "../ui.js";
import { Facets } from "./facets.js";
import { Heading } from "./heading.js";

const PAGE = 200;

export function BrowseView() {
  const { group, open } = route.value;
  const { name, images } = collection.value;
  const path = group ? within(name, "groups", group, "images") : within(name, "images");
  const list = useList(path, { query: { filter: group ? null : wholeFilter() }, limit: PAGE });
  return html`<${Heading} /> ${images
      ? html`<div class="library">
          <${Facets} />
          <div>
            ${!group && html`<${FilterBar} total=${list.first?.total} />`}
            <${Listing} list=${list} />
          </div>
        </div>`
      : html`<${NoPictures} />`}
    ${open && html`<${Details} images=${list.items} />`}`;
}

/** The user's filter, within the folder or the label. */
function wholeFilter() {
  const { filter, folder, label } = route.value;
  if (!folder && !label) return filter;
  const place = [
    folder && { field: "id", operator: "prefix", operand: folder },
    label && { field: "label", operator: "in", operand: [label] },
  ];
  return filterText([...conditions(), ...place.filter(Boolean)]);
}

function FilterBar({ total }) {
  const counted = route.value.filter && Number.isInteger(total);
  return html`<${Toolbar} panels=${[FILTER_PANEL]} chips=${filterChips()}>
    <p class="hint" role="status">${counted && plural(total, "picture")}</p>
  <//>`;
}

function Listing({ list: { items, first, more, show, error, retry } }) {
  const refused = error?.code === "invalid_filter";
  const failure = refused
    ? html`<${Failure}
        title="This filter does not work"
        error=${{ message: inPlainWords(error.message) }}
      >
        <${RemoveFilter} />
      <//>`
    : loadFailure("This list", { error, retry });
  if (!items) return failure ?? html`<${Placeholders} />`;
  const text = route.value.filter
    ? "None passes the filter."
    : "Choose another folder, label or group.";
  return html`${filterWarnings(first)}
    <${Gallery} images=${items} tile=${tile} onVisible=${show} />
    ${more && (failure ?? html`<${Placeholders} />`)}
    ${!items.length &&
    html`<${Notice} symbol="picture" title="No pictures here" text=${text}>
      <${RemoveFilter}
    /><//>`}`;
}

function tile({ id }) {
  return { href: href({ ...route.value, open: id }), actions: searchAction({ id }) };
}
