// One group: its pictures, why the first is the one to keep, and what they disagree on.

import { Button } from "../controls.js";
import { asText, dotted, fileSize, plural } from "../format.js";
import { Picture } from "../pictures.js";
import { href, route } from "../route.js";
import { can } from "../session.js";
import { html, useState } from "../ui.js";
import { Extras, turnName } from "./differences.js";
import { Conflicts, IN_PLACE, doubtOf, keepOnly, sizeOf, sparesOf, uploaded } from "./resolving.js";

const SHOWN_AT_FIRST = 8;
export function Group({ group, kind }) {
  const { images, conflicts = [] } = group;
  const [whole, setWhole] = useState(false);
  const shown = whole ? images : images.slice(0, SHOWN_AT_FIRST);
  const bytes = uploaded(sparesOf(group)).reduce((sum, image) => sum + image.bytes, 0);
  const duplicates = kind === "duplicates";
  const inPlace = duplicates && images.slice(1).some((image) => image.location);
  return html`<li class="card group">
    <div class="section-head">
      <h2>${plural(images.length, "picture")}</h2>
      <p class="aside">${duplicates && bytes > 0 && `${fileSize(bytes)} to spare`}</p>
    </div>
    <${Conflicts} conflicts=${conflicts} />
    <ul class="copies">
      ${shown.map((image, place) => member(group, place, duplicates))}
    </ul>
    ${shown.length < images.length &&
    html`<${Button} kind="link" does=${() => setWhole(true)}>Show all ${images.length}<//>`}
    ${duplicates && html`<p class="hint why">${whyBest(group)}</p>`}
    ${inPlace && html`<p class="hint why">${IN_PLACE} Delete its file yourself, and sync.</p>`}
  </li>`;
}

export const whyBest = ({ ids, reason }) => `The best to keep is ${ids[0]}. ${reason}`;

function member(group, place, duplicates) {
  const image = group.images[place];
  const { id, label, metadata } = image;
  const fields = Object.entries(metadata).map(([name, value]) => `${name}: ${asText(value)}`);
  const turn = duplicates && turnName(group.turns[place]);
  const others = place ? group.images.slice(0, 1) : group.images.slice(1);
  const named = place ? "the best" : "the spare";
  return html`<li key=${id + group.collections[place]} class="copy">
    <a
      class="frame"
      href=${href({ ...route.value, open: id, beside: group.ids[0] })}
      aria-label="Compare ${id}"
      data-key="open ${id}"
    >
      <${Picture} image=${image} />
      ${duplicates && place === 0 && html`<span class="badge match">Best</span>`}
      ${turn && html`<span class="badge turn">${turn}</span>`}
    </a>
    <div class="name">${id}</div>
    <div class="muted">
      ${dotted(route.value.against && group.collections[place], sizeOf(image), image.format)}
    </div>
    <div class="fields">${dotted(label, fields)}</div>
    ${duplicates && html`<${Extras} image=${image} others=${others} named=${named} />`}
    <p class="doubt">${doubtOf(group, image)}</p>
    ${duplicates && html`<div class="row"><${Keep} group=${group} image=${image} /></div>`}
  </li>`;
}

export function Keep({ group, image }) {
  if (!can("write")) return null;
  const spares = uploaded(sparesOf(group, image)).length;
  const look = image === group.images[0] ? "small primary" : "small";
  const text = spares === group.images.length - 1 ? "Keep only this" : "Keep this";
  return html`<${Button} kind=${look} does=${() => keepOnly(group, image)}>${text}<//>`;
}
