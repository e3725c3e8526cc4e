// One file, opened: its picture, its record and, for a search result, the query beside it.

import { useGet } from "./answers.js";
import { within } from "./api.js";
import { Button, stepButtons } from "./controls.js";
import { partName } from "./format.js";
import { Dialog, Notice, loadFailure } from "./notices.js";
import { PartSlider, partText, useShown } from "./parts.js";
import { FULL_SIDE, Picture, overlay, spotlight } from "./pictures.js";
import { Record } from "./record.js";
import { closeOpened, correct, route } from "./route.js";
import { shownBox } from "./rows.js";
import { html, useMemo, useRef, useState } from "./ui.js";
import { Player, useVideo } from "./video.js";
import { PrintedText } from "./words.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const USES_ARROWS = "input, video, .actual";

/**
 * The route's opened file, which is usually one of `images`. For a result, `compare(result)` gives
 * a pane for the `query`, the `outlines` of what was found, a `badge`, a `reason` and `steering`.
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
  const [enlarged, setEnlarged] = useState(null);
  const view = { ...useShown(image ?? { id }, found), actual: enlarged === id };

  // An edit can take the picture out of the list. Its neighbours then lie around the gap.
  const last = useRef({});
  if (listed) last.current = { id, place };
  const neighbour = (step) =>
    last.current.id === id && images[last.current.place + (listed ? step : Math.min(step, 0))];
  const move = (step) =>
    neighbour(step) && correct({ open: neighbour(step).id, at: partText(neighbour(step).part) });
  const keys = ({ key, target, altKey, metaKey }) =>
    STEPS[key] && !(target.matches(USES_ARROWS) || altKey || metaKey) && move(STEPS[key]);

  return html`<${Dialog}
    class="details"
    aria-labelledby="details-title"
    close=${closeOpened}
    onKeyDown=${keys}
  >
    <header>
      ${view.matched && comparison.badge}
      <h2 id="details-title">${id}</h2>
      <${Button}
        symbol=${view.actual ? "minus" : "plus"}
        label=${view.actual ? "Fit the window" : "Actual size"}
        does=${() => setEnlarged(view.actual ? null : id)}
      />
      ${stepButtons("picture", neighbour, move)}
      <${Button} symbol="close" label="Close" autofocus does=${closeOpened} />
    </header>
    ${image
      ? html`<${Contents} key="${id} ${image.sha256}" ...${{ image, found, view, comparison }} />`
      : html`<${Absent} ...${record} />`}
  <//>`;
}

function Absent({ error, retry }) {
  if (!error) return html`<div class="panes pending" />`;
  return error.status === 404
    ? html`<${Notice} symbol="trash" title="This picture is gone" text="It may be in the bin." />`
    : loadFailure("This picture", { error, retry });
}

const show = (part) => correct({ at: partText(part) });

function Contents({ image, found, view, comparison }) {
  const { parts, number, shown, matched, actual } = view;
  const { query, outlines, reason, steering } = comparison;
  const [video, { seconds, page, region }] = [useVideo(image), shown.part ?? {}];
  // A playing video changes the second all the time, but its still and its text only with the shot.
  const still = video.plays ? parts[number] : shown;
  const places = (matched && found.found) || [];
  const choose = (next) => show(parts[next].part);
  const link = (text, part) => html`<${Button} kind="link" does=${() => show(part)}>${text}<//>`;
  const back = reason && found.part && link(`Found at: ${partName(found.part)}`, found.part);
  const why = matched ? reason : back;
  return html`<div class="panes">
      ${query}
      <${Pane}
        size=${shown}
        actual=${actual}
        outlines=${matched && seconds === found.part?.seconds ? outlines : []}
        caption=${region ? link("Show the whole picture", { page }) : query && matched && "Found"}
      >
        <${Picture}
          key=${still.thumbnail_url}
          image=${still}
          alt=${image.id}
          sharp=${!video.plays}
          side=${actual ? FULL_SIDE : undefined}
        />
        ${video.url && html`<${Player} ...${video} seconds=${seconds ?? 0} choose=${show} />`}
      <//>
      <${PrintedText} id=${image.id} part=${still.part} places=${places} />
    </div>
    ${video.problem}
    <${PartSlider} parts=${parts} number=${number} choose=${choose} />
    <${Record} image=${image} part=${shown.part} reason=${why} places=${places}>
      ${steering?.(shown.part)}
    <//>`;
}

/** A whole picture of this `size`, perhaps with `outlines`. At its `actual` size it scrolls. */
export function Pane({ size, actual, outlines = [], caption, children }) {
  const [, , width, height] = shownBox(size);
  const marks = outlines.length > 0 && overlay(size, spotlight(size, ...outlines));
  const style = { "--ratio": width / height, "--tallest": actual ? `${height}px` : null };
  const scrolling = actual ? { class: "actual", tabindex: 0 } : {};
  return html`<figure ...${scrolling} style=${style}>
    <div class="frame whole">${children}${marks}</div>
    ${caption && html`<figcaption>${caption}</figcaption>`}
  </figure>`;
}
