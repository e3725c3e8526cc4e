// Rows of thumbnails. Only the rows near the screen are drawn, however long the list is.

import { fileName, partName } from "./format.js";
import { Picture } from "./pictures.js";
import { route } from "./route.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

// A strip would take a whole row, or leave no room for its name, so it is cropped.
const RATIOS = { least: 0.75, most: 2.2 };
const PLACEHOLDER_RATIOS = [1.5, 1, 1.33, 1.5, 0.8, 1.33, 1.5, 1, 1.5, 1.33, 0.8, 1.5];
const MARGIN_PIXELS = 700;

/**
 * `tile(image)` gives the props of each image's `Tile`. `onSight(from, to)` hears which are near
 * the screen. The opened one is kept in sight, and gets the keyboard when it is closed.
 */
export function Gallery({ images, tile, onSight, kind = "" }) {
  const list = useRef();
  const sizes = useSizes(list);
  const rows = useMemo(() => (sizes ? arrange(images, sizes) : []), [images, sizes]);
  const near = useRowsInSight(list, rows);
  const [from, to] = [near[0]?.from, near.at(-1)?.to];
  useLayoutEffect(() => void (near.length && onSight?.(from, to)), [from, to, images]);
  useOpened(list, images, rows, route.value.open);

  const tiles = near.flatMap(({ from, to, top, height }) => {
    let left = 0;
    return images.slice(from, to).map((image) => {
      const width = height * ratioOf(image);
      const style = { left: `${left}px`, top: `${top}px`, width: `${width}px` };
      left += width + sizes.gap;
      return html`<${Tile} key=${image.id} image=${image} style=${style} ...${tile(image)} />`;
    });
  });
  const height = `${rows.at(-1)?.bottom ?? 0}px`;
  return html`<ul ref=${list} class="gallery ${kind}" style=${{ height }}>
    ${tiles}
  </ul>`;
}

/** A thumbnail that links to `href`, with `marks` drawn on it and `actions` at hand. */
function Tile({ image, style, href, marks, actions, note }) {
  const { id, label, part } = image;
  return html`<li class="tile" data-id=${id} style=${{ ...style, "--ratio": ratioOf(image) }}>
    <a class="frame" href=${href} aria-label=${id} data-key="open ${id}">
      <${Picture} image=${image} />
      ${marks} ${part && html`<span class="badge part">${partName(part)}</span>`}
    </a>
    <div class="name" title=${id}>${fileName(id)}</div>
    <div class="caption">
      <span class="label">${label}</span>
      ${note && html`<span class="note">${note}</span>`}
    </div>
    ${actions && html`<div class="actions">${actions}</div>`}
  </li>`;
}

export function Placeholders() {
  const blank = (ratio) => html`<li class="frame" style=${{ "--ratio": ratio }} />`;
  return html`<ul class="placeholders" role="status" aria-label="Loading">
    ${PLACEHOLDER_RATIOS.map(blank)}
  </ul>`;
}

function ratioOf({ width, height }) {
  return Math.min(Math.max(width / height, RATIOS.least), RATIOS.most);
}

/** Rows that fill the width, each as near to the wanted height as its pictures allow. */
function arrange(images, { width, row, gap, below }) {
  const rows = [];
  for (let from = 0, top = 0; from < images.length; ) {
    let [to, ratios, height] = [from, 0, Infinity];
    for (; to < images.length; to++) {
      ratios += ratioOf(images[to]);
      const lower = (width - gap * (to - from)) / ratios;
      // With one more, the row would fall further below the wanted height than it is above it.
      if (row / lower > height / row) break;
      height = lower;
    }
    // The last row has too few pictures to fill the width.
    if (to === images.length) height = Math.min(height, 1.25 * row);
    rows.push({ from, to, top, height, bottom: top + height + below });
    [from, top] = [to, top + height + below];
  }
  return rows;
}

/** The list's width, and the sizes that the style sheet gives its rows. */
function useSizes(list) {
  const [sizes, setSizes] = useState(null);
  useLayoutEffect(() => {
    const element = list.current;
    const measure = () => {
      const style = getComputedStyle(element);
      const read = (name) => parseFloat(style.getPropertyValue(`--${name}`));
      const now = {
        width: element.clientWidth,
        row: read("row"),
        gap: read("gap"),
        below: read("below"),
      };
      setSizes((before) => (JSON.stringify(before) === JSON.stringify(now) ? before : now));
    };
    // The new rows change the height, which an observer must not do while it reports.
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return sizes;
}

function useRowsInSight(list, rows) {
  const [span, setSpan] = useState("0,0");
  useLayoutEffect(() => {
    const look = () => {
      const top = -list.current.getBoundingClientRect().top;
      const rowAt = (y) => rows.findLastIndex((row) => row.top <= y);
      const first = Math.max(rowAt(top - MARGIN_PIXELS), 0);
      // The first row is always drawn, so that Tab can enter a list that lies far down.
      setSpan(`${first},${Math.max(rowAt(top + innerHeight + MARGIN_PIXELS), 0) + 1}`);
    };
    const listening = new AbortController();
    for (const kind of ["scroll", "resize"])
      addEventListener(kind, look, { signal: listening.signal });
    look();
    return () => listening.abort();
  }, [rows]);
  return rows.slice(...span.split(",").map(Number));
}

function useOpened(list, images, rows, opened) {
  const last = useRef(null);
  useLayoutEffect(() => {
    if (opened) {
      const place = images.findIndex((image) => image.id === opened);
      const row = rows.find(({ from, to }) => from <= place && place < to);
      const top = row && list.current.getBoundingClientRect().top + row.top;
      if (top < 0 || top + row?.height > innerHeight) scrollBy(0, top - innerHeight / 2);
    } else if (last.current) {
      const link = list.current.querySelector(`[data-key="${CSS.escape(`open ${last.current}`)}"]`);
      link?.focus({ preventScroll: true });
    }
    last.current = opened;
  }, [opened, rows.length > 0]);
}
