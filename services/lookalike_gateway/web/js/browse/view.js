// A collection's pictures: all of them, or those of one facet, such as a folder or a label.

import { useGet } from "../answers.js";
import { within } from "../api.js";
import { PageHead, Toolbar } from "../controls.js";
import { Details } from "../details.js";
import { NoPictures } from "../empty.js";
import { conditions, filterText, inPlainWords } from "../filter/conditions.js";
import { FILTER_PANEL, RemoveFilter, filterChips, filterWarnings } from "../filter/form.js";
import { capital, dotted, plural } from "../format.js";
import { Gallery, Placeholders } from "../gallery.js";
import { useList } from "../lists.js";
import { Failure, Notice, Warning, loadFailure } from "../notices.js";
import { searchAction } from "../parts.js";
import { href, route } from "../route.js";
import { collection } from "../server.js";
import { can } from "../session.js";
import { html } from "../ui.js";
import { Bin, useBinSize } from "./bin.js";
import { DateControls, TAKEN, monthOf, upTo } from "./dates.js";
import { Facets, facetConditions } from "./facets.js";
import { SelectButtons, Selection, selectable } from "./selection.js";

const PAGE = 200;

export function BrowseView() {
  const { group, open, sort, year, show } = route.value;
  const { name, images } = collection.value;
  const [binSize, inBin] = [useBinSize(), show === "bin" && can("write")];
  const taken = useGet(within(name, "fields"), { name: TAKEN, values: 0 });
  const dated = !group && taken.value?.items.length > 0;
  const byDate = dated && !sort;
  const all = [...conditions(), ...facetConditions()];
  const narrowed = byDate && year ? [...all, upTo(year)] : all;
  // A link's filter goes as it is where it can, so that the service says what is wrong with it.
  const filter = conditions().length < narrowed.length ? filterText(narrowed) : route.value.filter;
  const query = group ? {} : { filter, sort: byDate ? `-${TAKEN}` : null };
  const path = group ? within(name, "groups", group, "images") : within(name, "images");
  const list = useList(!inBin && (taken.value || taken.error) && path, { query, limit: PAGE });
  const listing = html`<${Bar} list=${list}>${dated && html`<${DateControls} conditions=${all} />`}<//>
    <${Listing} key=${JSON.stringify([path, query])} list=${list} byDate=${byDate} />`;
  return html`<${Heading} /> ${images || binSize || inBin
      ? html`<div class="library">
          <${Facets} binSize=${binSize} />
          <div>
            ${inBin ? html`<${Bin} size=${binSize} />` : images ? listing : html`<${NoPictures} />`}
          </div>
        </div>`
      : html`<${NoPictures} />`}
    ${open && html`<${Details} images=${list.items} />`}`;
}

function Heading() {
  const { name, images, idle, learning, error } = collection.value;
  const state = learning ? capital(learning) : idle ? "Up to date" : "Working";
  return html`<${PageHead} title=${name} about=${dotted(plural(images, "picture"), state)} />
    ${error && html`<${Warning} text="The last model could not be learned. ${error.message}" />`}`;
}

function Bar({ list, children }) {
  const [{ filter, group }, total] = [route.value, list.first?.total];
  return html`<${Toolbar} panels=${group ? [] : [FILTER_PANEL]} chips=${filterChips()}>
    <${SelectButtons} list=${list} />
    <p class="hint" role="status">${filter && total >= 0 && plural(total, "picture")}</p>
    <div class="row dates">${children}</div>
  <//>`;
}

function Listing({ list: { items, first, more, show, error, retry }, byDate }) {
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
    <${Selection} images=${items}>
      <${Gallery}
        images=${items}
        tile=${tile}
        onVisible=${show}
        headingOf=${byDate ? monthOf : undefined}
      />
    <//>
    ${more && (failure ?? html`<${Placeholders} />`)}
    ${!items.length &&
    html`<${Notice} symbol="picture" title="No pictures here" text=${text}>
      <${RemoveFilter}
    /><//>`}`;
}

function tile(image) {
  const { id } = image;
  const opening = href({ ...route.value, open: id });
  return { href: opening, actions: searchAction({ id }), ...selectable(image) };
}
