// One file, opened: its picture, its record and, for a search result, the query beside it.

import { useGet } from "./answers.js";
import { within } from "./api.js";
import { Button, stepButtons } from "./controls.js";
import { Dialog, Notice, loadFailure } from "./notices.js";
import { PartSlider, offset, useParts } from "./parts.js";
import { Picture, overlay, spotlight } from "./pictures.js";
import { Record } from "./record.js";
import { closeOpened, correct, route } from "./route.js";
import { shownBox } from "./rows.js";
import { html, useMemo, useState } from "./ui.js";
import { PlayBar, Player, useVideo } from "./video.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };

/**
 * The route's opened file, which is usually one of `images`. For a result, `compare(result)` gives
 * a pane for the `query`, the `outline` of what was found, a `badge` and a `reason`.
 */
export function Details({ images = [], compare }) {
  const { collection, open: id } = route.value;
  const place = useMemo(() => images.findIndex((image) => image.id === id), [images, id]);
  const record = useGet(within(collection, "images", id));
  const listed = images[place];
  const image = record.value ?? (record.error?.status === 404 ? null : listed);
  // What a search said of a picture is not true of one that has replaced it.
  const found = image && listed?.sha256 === image.sha256 ? listed : null;
  const comparison = (found && compare?.(found)) || {};

  const neighbour = (step) => place >= 0 && images[place + step];
  const move = (step) => neighbour(step) && correct({ open: neighbour(step).id });
  const keys = ({ key, target, altKey, metaKey }) =>
    STEPS[key] && !(target.matches("input, video") || altKey || metaKey) && move(STEPS[key]);

  return html`<${Dialog}
    class="details"
    aria-labelledby="details-title"
    close=${closeOpened}
    onKeyDown=${keys}
  >
    <header>
      ${comparison.badge}
      <h2 id="details-title">${id}</h2>
      ${stepButtons("picture", neighbour, move)}
      <${Button} symbol="close" label="Close" autofocus does=${closeOpened} />
    </header>
    ${image
      ? html`<${Contents}
          key="${id} ${image.sha256}"
          image=${image}
          found=${found}
          ...${comparison}
        />`
      : html`<${Absent} ...${record} />`}
  <//>`;
}

function Absent({ error, retry }) {
  if (!error) return html`<div class="panes pending" />`;
  return error.status === 404
    ? html`<${Notice} symbol="trash" title="This picture is gone" text="It may be in the bin." />`
    : loadFailure("This picture", { error, retry });
}

function Contents({ image, found, query, outline, reason }) {
  const parts = useParts(route.value.collection, image);
  const [chosen, choose] = useState(null);
  const hit = parts.findLastIndex(({ part }) => offset(part) <= offset(found?.part));
  const number = chosen ?? Math.max(hit, 0);
  const asFound = chosen === null || chosen === hit;
  const shown = asFound ? (found ?? image) : parts[number];
  const video = useVideo(image);
  const playback = { video, seconds: shown.part?.seconds ?? 0 };
  return html`<div class="panes">
      ${query}
      <${Pane}
        size=${shown}
        outline=${asFound && !video?.url && outline}
        caption=${query && "Found"}
      >
        <${Picture} key=${shown.thumbnail_url} image=${shown} alt=${image.id} sharp />
        ${video?.url && html`<${Player} ...${playback} />`}
      <//>
    </div>
    ${video && !video.url && html`<${PlayBar} ...${playback} />`}
    <${PartSlider} parts=${parts} number=${number} choose=${choose} />
    <${Record} image=${image} part=${shown.part} reason=${reason} />`;
}

/** A whole picture of this `size`, perhaps with an `outline` on it. */
export function Pane({ size, outline, caption, children }) {
  const [, , width, height] = shownBox(size);
  return html`<figure style=${{ "--ratio": width / height }}>
    <div class="frame whole">${children}${outline && overlay(size, spotlight(size, outline))}</div>
    ${caption && html`<figcaption>${caption}</figcaption>`}
  </figure>`;
}
