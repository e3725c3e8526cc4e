// Rows of thumbnails. Only the rows near the screen are drawn, however long the list is.

import { clock, fileName, partName, plural } from "./format.js";
import { icon } from "./icons.js";
import { Picture } from "./pictures.js";
import { route } from "./route.js";
import { arrange, ratioOf, rowAt, rowWith } from "./rows.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "./ui.js";

const PLACEHOLDER_RATIOS = [1.5, 1, 1.33, 1.5, 0.8, 1.33, 1.5, 1, 1.5, 1.33, 0.8, 1.5];
const MARGIN_PIXELS = 700;
// A narrower tile has no room for a whole badge.
const SLIM_PIXELS = 116;

/**
 * `tile(image)` gives a thumbnail's `href`, and perhaps its `name`, `marks`, `actions`, a `note` and
 * more attributes of its `link`. `headingOf(image)` names its section, and must not change.
 * `onVisible(from, to)` is told which are near the screen. The opened one is kept in sight, and
 * gets the focus when it is closed.
 */
export function Gallery({ images, tile, onVisible, headingOf, kind = "" }) {
  const list = useRef();
  const sizes = useSizes(list);
  const rows = useRows(images, sizes, headingOf);
  useKeptPlace(list, rows, sizes);
  const near = useRowsInSight(list, rows);
  const [from, to] = [near[0]?.from, near.at(-1)?.to];
  useLayoutEffect(() => void (near.length && onVisible?.(from, to)), [from, to, images]);
  useOpened(list, images, rows, route.value.open);

  const tiles = near.flatMap(({ from, to, heading, top, height }) => {
    let left = 0;
    const row = images.slice(from, to).map((image) => {
      const place = { left, top, width: height * ratioOf(image) };
      left += place.width + sizes.gap;
      return html`<${Tile} key=${image.id} image=${image} tile=${tile} ...${place} />`;
    });
    const title = html`<li key="/${images[from]?.id}" class="heading" style=${{ top: `${top}px` }}>
      <h2>${heading}</h2>
    </li>`;
    return heading ? [title, ...row] : row;
  });
  const height = `${rows.at(-1)?.bottom ?? 0}px`;
  return html`<ul ref=${list} class="gallery ${kind}" style=${{ height }}>
    ${tiles}
  </ul>`;
}

/** It is drawn again only when one of its props changes, or a signal that `tile` reads. */
function Tile({ image, tile, left, top, width }) {
  const [{ id, label }, extent] = [image, extentOf(image)];
  const { href, name = fileName(id), marks, actions, note, link } = tile(image);
  const box = { left: `${left}px`, top: `${top}px`, width: `${width}px` };
  return html`<li
    class="tile ${width < SLIM_PIXELS ? "slim" : ""}"
    data-id=${id}
    style=${{ ...box, "--ratio": ratioOf(image) }}
  >
    <a class="frame" href=${href} aria-label=${id} data-key="open ${id}" ...${link}>
      <${Picture} image=${image} />
      ${marks} ${extent && html`<span class="badge part">${extent}</span>`}
    </a>
    <div class="name" title=${id}>${name}</div>
    <div class="caption">
      <span class="label">${label}</span>
      ${note && html`<span class="note">${note}</span>`}
    </div>
    ${actions && html`<div class="actions">${actions}</div>`}
  </li>`;
}

/** The page or the moment that was found, or else how long a document or a video is. */
function extentOf({ part, file: { pages, seconds } }) {
  if (part) return partName(part);
  if (pages > 1) return plural(pages, "page");
  return seconds ? [icon("play"), clock(seconds)] : null;
}

export function Placeholders() {
  const blank = (ratio) => html`<li class="frame" style=${{ "--ratio": ratio }} />`;
  return html`<ul class="placeholders" role="status" aria-label="Loading">
    ${PLACEHOLDER_RATIOS.map(blank)}
  </ul>`;
}

function useRows(images, sizes, headingOf) {
  const layout = useRef();
  return useMemo(() => {
    if (sizes) layout.current = arrange(images, sizes, layout.current, headingOf);
    return layout.current?.rows ?? [];
  }, [images, sizes]);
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
        above: read("above") || 0,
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

/** Calls `onScroll` with how far the list has scrolled off the top, now and when that changes. */
function useScrolling(list, rows, onScroll) {
  useLayoutEffect(() => {
    const tell = () => rows.length && onScroll(-list.current.getBoundingClientRect().top);
    const listening = new AbortController();
    for (const kind of ["scroll", "resize"])
      addEventListener(kind, tell, { signal: listening.signal });
    tell();
    return () => listening.abort();
  }, [rows]);
}

function useRowsInSight(list, rows) {
  // The state holds pictures' places, not rows' numbers, because a new layout renumbers the rows.
  const [[first, setFirst], [last, setLast]] = [useState(0), useState(0)];
  useScrolling(list, rows, (top) => {
    setFirst(rows[rowAt(rows, top - MARGIN_PIXELS)].from);
    // The first row is always drawn, so that Tab can enter a list that lies far down.
    setLast(rows[rowAt(rows, top + innerHeight + MARGIN_PIXELS)].from);
  });
  return rows.slice(rowWith(rows, first), rowWith(rows, last) + 1);
}

/** At another width every row moves. The picture in the middle of the screen stays where it is. */
function useKeptPlace(list, rows, sizes) {
  const kept = useRef(null);
  useLayoutEffect(() => {
    if (!kept.current || !rows.length) return;
    const { top } = rows[rowWith(rows, kept.current.place)];
    scrollBy(0, list.current.getBoundingClientRect().top + top - kept.current.top);
  }, [sizes]);
  useScrolling(list, rows, (top) => {
    const middle = top + innerHeight / 2;
    const row = rows[rowAt(rows, middle)];
    const { place: before } = kept.current ?? {};
    const place = row.from <= before && before < row.to ? before : row.from;
    kept.current = top > 0 && middle < row.bottom ? { place, top: row.top - top } : null;
  });
}

function useOpened(list, images, rows, opened) {
  const last = useRef(null);
  useLayoutEffect(() => {
    if (opened) {
      const place = images.findIndex((image) => image.id === opened);
      const row = place >= 0 ? rows[rowWith(rows, place)] : undefined;
      const top = row && list.current.getBoundingClientRect().top + row.top;
      if (top < 0 || top + row?.height > innerHeight) scrollBy(0, top - innerHeight / 2);
    } else if (last.current) {
      const link = list.current.querySelector(`[data-key="${CSS.escape(`open ${last.current}`)}"]`);
      link?.focus({ preventScroll: true });
    }
    last.current = opened;
  }, [opened, rows.length > 0]);
}
