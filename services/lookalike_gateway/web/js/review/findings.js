// What a review has found, as a grid for each suggested label, and deciding about it.

import { useGet } from "../answers.js";
import { post, within } from "../api.js";
import { Button, Select } from "../controls.js";
import { Details } from "../details.js";
import { relabel, setLabel } from "../edits.js";
import { count, percent } from "../format.js";
import { Gallery, Placeholders } from "../gallery.js";
import { runJob } from "../jobs.js";
import { useList } from "../lists.js";
import { loadFailure, toastError } from "../notices.js";
import { change, href, route } from "../route.js";
import { revision } from "../server.js";
import { html, useMemo, useState } from "../ui.js";

const PAGE = 200;
const DIGITS = 9;
const CONFIDENCES = [
  ["0", "Any confidence"],
  ["0.9", "At least 90% sure"],
];

/** The children stand in for the grid where nothing is left to decide. */
export function Findings({ summary: { review, suggestions, total }, children }) {
  const { collection, label: suggested, sure = "0", open } = route.value;
  const [path, { kind, classes, job }] = [within(collection, "reviews"), review];
  const query = { kind, suggested, min_confidence: Number(sure) || 0 };
  const list = useList(path, { query, limit: PAGE, version: `${job} ${total} ${revision.value}` });
  const inUse = useGet(within(collection, "labels"), { limit: DIGITS }).value?.items;
  // Fixed once they have loaded, so that a new label does not change what a digit means.
  const numbered = useMemo(
    () => (classes.length ? classes.slice(0, DIGITS) : (inUse ?? []).map(({ name }) => name)),
    [Boolean(inUse)],
  );
  // A picture leaves at once, so that the next key meets the next picture.
  const [decided, setDecided] = useState([]);
  const undecided = useMemo(
    () =>
      list.items
        ?.filter(({ id }) => !decided.includes(id))
        .map(({ image, ...item }) => ({ ...image, ...item })),
    [list.items, decided],
  );
  // To the service an undo is one more edit, so it lists the picture no more. Here it comes first.
  const [undone, setUndone] = useState([]);
  const images = useMemo(() => {
    const returned = undone.filter((image) => !suggested || image.suggested === suggested);
    return undecided && [...returned, ...undecided];
  }, [undecided, undone, suggested]);
  if (!total && !undone.length) return children;

  // The list still holds the decided pictures, so places in it are higher than in the grid.
  const show = (from, to) => list.show(from, to + list.items.length - undecided.length);

  /** With no `label` the picture is given its own again, which dismisses the finding. */
  function decide(image, label) {
    setDecided((ids) => [...ids, image.id]);
    setUndone((all) => all.filter(({ id }) => id !== image.id));
    const giveBack = () => setUndone((all) => [image, ...all]);
    const sent = label
      ? relabel(collection, image, { label }, giveBack)
      : setLabel(collection, image, image);
    return sent.catch((error) => {
      if (undone.includes(image)) giveBack();
      else setDecided((ids) => ids.filter((id) => id !== image.id));
      toastError(error);
    });
  }

  function press({ key, target, repeat, ctrlKey, metaKey, altKey }) {
    const image = images?.find(({ id }) => id === target.closest(".tile")?.dataset.id);
    if (!image || repeat || ctrlKey || metaKey || altKey) return;
    const pressed = key.toLowerCase();
    const label = pressed === "y" ? image.suggested : numbered[pressed - 1];
    if (label || pressed === "n") decide(image, label);
  }

  const tile = (image) => ({
    href: href({ ...route.value, open: image.id }),
    note: kind !== "outliers" && percent(image.confidence),
    marks: image.suggested && html`<span class="badge match">${image.suggested}</span>`,
    actions: html`${
        image.suggested &&
        html`<${Button}
          symbol="check"
          label="Accept"
          does=${() => decide(image, image.suggested)}
        />`
      }
      <${Button} symbol="close" label="Leave as it is" does=${() => decide(image)} />`,
  });
  const facet = ({ name, images }) =>
    html`<a
      href=${href({ ...route.value, label: name })}
      aria-current=${name === suggested ? "page" : null}
    >
      <span>${name ?? "All"}</span><span class="count">${count(images)}</span>
    </a>`;
  // A list of one page is accepted by its ids. A longer one is accepted by its query.
  const { next_cursor: longer, suggestions: counts, review: listed } = list.first ?? {};
  const ids = longer ? null : undecided?.filter((each) => each.suggested).map(({ id }) => id);
  const acceptable = longer ? counts.reduce((sum, each) => sum + each.images, 0) : ids?.length;
  const json = { ...query, ids, review: listed?.job };
  const acceptAll = () => runJob(post(`${path}/apply`, { json }));
  const keys = [
    kind !== "outliers" && ["Y", "Accept"],
    ["N", "Leave as it is"],
    ...numbered.map((name, i) => [i + 1, name]),
    ["Enter", "Open, to give any label"],
  ].filter(Boolean);

  return html`<div class="library findings">
      <nav class="facets" aria-label="Suggested labels">
        ${[{ images: total }, ...suggestions].map(facet)}
      </nav>
      <div onKeyDown=${press}>
        ${
          kind !== "outliers" &&
          html`<div class="row">
            <${Select}
              aria-label="Confidence"
              options=${CONFIDENCES}
              value=${sure}
              onChange=${(value) => change({ sure: value })}
            />
            ${
              acceptable > 0 &&
              html`<${Button} kind="primary" does=${acceptAll}>Accept all ${count(acceptable)}<//>`
            }
          </div>`
        }
        <p class="row hint shortcuts">
          Tab to a picture, then:
          ${keys.map(([key, what]) => html`<span><kbd>${key}</kbd> ${what}</span>`)}
        </p>
        ${
          images
            ? html`<${Gallery} images=${images} tile=${tile} onVisible=${show} />`
            : (loadFailure("This list", list) ?? html`<${Placeholders} />`)
        }
        ${images?.length === 0 && html`<p class="card blank">None is left here.</p>`}
      </div>
    </div>
    ${open && html`<${Details} images=${images} />`}`;
}
