// Paged lists. However long one grows, only the pages that are in sight are loaded again.

import { useAnswer } from "./answers.js";
import { get } from "./api.js";
import { revision } from "./server.js";
import { useMemo, useState } from "./ui.js";

/**
 * A paged list: its `items` so far, its `first` page whole, and whether there are `more`.
 * `show(from, to)` says which items are in sight.
 */
export function useList(path, { query = {}, limit = 100, version = revision.value } = {}) {
  const key = path && JSON.stringify([path, query, limit]);
  const [range, setRange] = useState({});
  const { from, to } = range.key === key ? range : { from: 0, to: 0 };

  async function load(signal, earlier = []) {
    const pages = [...earlier];
    for (let number = Math.min(from, Math.max(pages.length - 1, 0)); number <= to; number++) {
      const cursor = number ? pages[number - 1].next_cursor : null;
      if (pages[number]?.version !== version || pages[number].cursor !== cursor) {
        const page = await get(path, { query: { ...query, cursor, limit }, signal });
        pages[number] = withoutRepeats(pages[number - 1], { ...page, cursor, version });
        if (pages[number + 1]) pages[number + 1] = withoutRepeats(pages[number], pages[number + 1]);
      }
      if (!pages[number].next_cursor) {
        pages.length = number + 1;
        break;
      }
    }
    const same = pages.length === earlier.length && pages.every((page, i) => page === earlier[i]);
    return same ? earlier : pages;
  }

  const answer = useAnswer(key, load, `${version} ${from} ${to}`);
  const pages = answer.value;
  // `concat` copies whole pages at once, where `flatMap` would visit every item.
  const items = useMemo(() => pages && [].concat(...pages.map(({ items }) => items)), [pages]);
  const show = (first, last) => {
    const next = { key, from: pageWith(pages, first), to: pageWith(pages, last) };
    if (next.from !== from || next.to !== to) setRange(next);
  };
  const more = Boolean(pages?.at(-1).next_cursor);
  const showMore = () => setRange({ key, from: 0, to: pages.length });
  return { ...answer, items, first: pages?.[0], more, show, showMore };
}

/** Pages that were loaded at different times can overlap. This drops the later page's repeats. */
function withoutRepeats(before, page) {
  const nameOf = (item) => item.version ?? item.id ?? item.name ?? item;
  const shown = new Set(before?.items.map(nameOf));
  const items = page.items.filter((item) => !shown.has(nameOf(item)));
  return items.length < page.items.length ? { ...page, items } : page;
}

/** The number of the page that has the item at this place. Past the last item, that of the next. */
function pageWith(pages, place) {
  let end = 0;
  const number = pages.findIndex(({ items }) => (end += items.length) > place);
  return number < 0 ? pages.length : number;
}
