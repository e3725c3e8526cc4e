// The one search box: words, a picture, or both.

import { Button, Chooser } from "../controls.js";
import { fileName } from "../format.js";
import { icon } from "../icons.js";
import { change, route } from "../route.js";
import { html, submitted, useLayoutEffect, useRef } from "../ui.js";
import { QUERY_TYPES, draft, queryPicture, ranksByMeaning, searchWithFiles } from "./query.js";

const NO_PICTURE = { id: null, upload: null, part: null, box: null, object: null, mode: null };

export function SearchBar() {
  const { text = "", mode, id, upload } = route.value;
  const [picture, field] = [queryPicture(), useRef()];
  useLayoutEffect(() => () => void (draft.value = null), [text, id, upload]);
  useLayoutEffect(() => {
    // Not on a phone, where the keyboard would cover the page, and not if something has the focus.
    const free = document.activeElement === document.body && matchMedia("(hover: hover)").matches;
    if (free && !text && !picture) field.current.focus();
  }, []);

  function search() {
    const words = field.current.value.trim() || null;
    const refit = words && !ranksByMeaning(mode) && { mode: null, object: null, groups: null };
    // Without a picture, other words are another search.
    const anew = !picture && words !== text && { like: [], unlike: [] };
    // An upload that a reload has lost is given up.
    change({ ...(!picture && upload && NO_PICTURE), text: words, limit: null, ...refit, ...anew });
    scrollTo(0, 0);
  }

  return html`<form class="search-bar" role="search" onSubmit=${submitted(search)}>
    ${icon("search")}
    ${picture &&
    html`<span class="chip">
      ${icon("picture")}
      <span>${fileName(picture.name)}</span>
      <${Button} symbol="close" label="Remove the picture" does=${() => change(NO_PICTURE)} />
    </span>`}
    <input
      ref=${field}
      type="search"
      aria-label="Describe what you are looking for"
      placeholder=${picture ? "Add words: in red, at night…" : "Describe it, or drop a picture"}
      value=${draft.value ?? text}
      onInput=${(event) => (draft.value = event.target.value)}
    />
    <${Chooser}
      symbol="picture"
      label="Choose a picture"
      input=${{ accept: QUERY_TYPES }}
      take=${searchWithFiles}
    />
    <button class="button primary">Search</button>
  </form>`;
}
