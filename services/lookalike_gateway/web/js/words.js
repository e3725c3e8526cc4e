// The words of a file: where a search found its own, and all that are printed on a picture.

import { useGet } from "./answers.js";
import { within } from "./api.js";
import { Button, copyText } from "./controls.js";
import { collection } from "./server.js";
import { html, useLayoutEffect, useRef } from "./ui.js";

/** A place's text with its `spans` marked, from `lead` characters before the first of them. */
export function marked({ text, spans }, lead = Infinity) {
  const characters = [...text]; // Spans count code points.
  const start = Math.max((spans[0]?.[0] ?? 0) - lead, 0);
  const cuts = [start, ...spans.flat(), characters.length];
  const pieces = cuts.slice(1).map((end, i) => characters.slice(cuts[i], end).join(""));
  return [
    start > 0 && "…",
    pieces.map((piece, i) => (i % 2 ? html`<mark>${piece}</mark>` : piece)),
  ];
}

/** What is printed on this `part` of a file, with the words marked in the `places` of a result. */
export function PrintedText({ id, part, places }) {
  const query = { ...part, region: part?.region?.join(), limit: 1 };
  const { name, read_text: reads } = collection.value;
  const { value, error, retry } = useGet(reads && within(name, "texts", id), query);
  const lines = value?.items[0].lines ?? [];
  const list = useRef();
  useLayoutEffect(() => {
    const first = list.current?.querySelector("mark");
    list.current?.scrollTo(0, first ? first.offsetTop - list.current.clientHeight / 3 : 0);
  }, [JSON.stringify(query), lines.length]);
  if (!lines.length && !error) return null;
  const line = ({ text }) => {
    const place = places.find((each) => each.outline && each.text === text);
    return html`<div>${place ? marked(place) : text}</div>`;
  };
  const copy = () => copyText(lines.map(({ text }) => text).join("\n"), "Copied the text.");
  return html`<section class="card printed" aria-label="Printed text">
    <div class="row">
      <h3>Printed text</h3>
      ${value
        ? html`<${Button} symbol="duplicates" label="Copy the text" does=${copy} />`
        : html`<${Button} kind="link" does=${retry}>It did not load. Try again<//>`}
    </div>
    ${value && html`<div ref=${list} class="lines" tabindex="0">${lines.map(line)}</div>`}
  </section>`;
}
