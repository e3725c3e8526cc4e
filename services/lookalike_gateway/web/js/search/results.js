// A search's answer: what was confirmed, apart from what only looks alike.

import { Button } from "../controls.js";
import { RemoveFilter, filterWarnings } from "../filter/form.js";
import { capital, count, dotted, percent, plural } from "../format.js";
import { Gallery } from "../gallery.js";
import { icon } from "../icons.js";
import { TurnOnModel } from "../model.js";
import { Notice, Warning } from "../notices.js";
import { partText, searchAction } from "../parts.js";
import { overlay, spotlight } from "../pictures.js";
import { change, correct, href, route } from "../route.js";
import { html, useLayoutEffect, useMemo } from "../ui.js";
import { marked } from "../words.js";
import { exampleId, exampleOf, ranksByMeaning } from "./query.js";

export const PAGE = 60;
const MAX_RESULTS = 1000;
// A tile shows this many characters before the first word that was found.
const LEAD = 12;
const NOTHING_FITS = "Nothing fits";
const ABOUT_CONFIRMED = "The same picture or object, confirmed by geometry";
const VERDICTS = {
  duplicate: { symbol: "duplicates", meaning: "The same whole picture." },
  copy: { symbol: "duplicates", meaning: "One was made from the other's pixels." },
  match: { symbol: "check", meaning: "The same object, or a part of the same picture." },
  fits: { symbol: "check", meaning: "It fits the search." },
  similar: { meaning: "It is only alike, and nothing is confirmed." },
};

/** `answer.asked` has the fields that were searched with. The route may have changed since. */
export function Results({ answer }) {
  const { results, asked, took_ms: took, truncated, coverage } = answer;
  const { confirmed, fitting, similar } = useMemo(() => Object.groupBy(results, kindOf), [results]);
  const full = results.length >= asked.limit && asked.limit < MAX_RESULTS;
  const more = () => correct({ limit: Math.min(2 * asked.limit, MAX_RESULTS) });
  const atEnd = full && route.value.open === results.at(-1).id;
  useLayoutEffect(() => void (atEnd && more()), [atEnd]);

  const warnings = [
    truncated &&
      html`<${Warning} symbol="wait" text="Time ran out, so some matches may be missing." />`,
    coverage && html`<${Warning} symbol="wait" text=${coverage.message} />`,
    filterWarnings(answer),
  ];
  if (!results.length)
    return html`${warnings} <${NothingFound} ...${asked} truncated=${truncated} />`;
  const above = confirmed ?? fitting;
  const restTitle = asked.text ? (above ? "Other pictures" : NOTHING_FITS) : "Similar";
  const aboutFitting = asked.text
    ? "By their words or their meaning"
    : "The same thing, by its look";
  return html`${warnings}
    ${confirmed && section("confirmed", "Confirmed", ABOUT_CONFIRMED, confirmed)}
    ${fitting && section("fitting", "Results", aboutFitting, fitting)}
    ${similar && section("similar", restTitle, aboutSimilar(answer, above), similar)}
    <footer>
      ${full && html`<${Button} does=${more}>Show more<//>`}
      <p class="hint" role="status">
        ${plural(results.length, "result")} in ${count(Math.round(took))} ms
      </p>
    </footer>`;
}

const kindOf = ({ verdict, fits }) =>
  verdict !== "similar" ? "confirmed" : fits ? "fitting" : "similar";

function section(kind, title, about, results) {
  return html`<section key=${kind} class=${kind} aria-label=${title}>
    <div class="section-head">
      <h2>
        ${title}
        ${title !== NOTHING_FITS && html`<span class="count">${count(results.length)}</span>`}
      </h2>
      <p class="aside">${about}</p>
    </div>
    <${Gallery} images=${results} tile=${tile} />
  </section>`;
}

function aboutSimilar({ group, asked: { text, mode = "auto", filter } }, confirmed) {
  if (text)
    return confirmed ? "These do not fit, and are only the nearest" : "These are only the nearest";
  if (group) {
    const kind = group.kind === "labels" ? "label" : "group";
    return `Predicted ${kind}: ${group.name} (${percent(group.confidence)})`;
  }
  if (confirmed || mode !== "auto") return "The nearest, with nothing confirmed";
  return `No match ${filter ? "passes the filter" : "was confirmed"}; these are the nearest`;
}

/** What the opened result shows beside its picture. */
export function comparison(result) {
  const { id, evidence, score, reasons } = result;
  const agreement = evidence?.inliers > 0 && `${plural(evidence.inliers, "keypoint")} agree`;
  const by = reasons.length > 0 && `found by its ${reasons.join(" and ")}`;
  const figures = dotted(
    agreement || by,
    evidence?.mirrored && "mirrored",
    `score ${score.toFixed(2)}`,
  );
  return {
    outlines: outlinesOf(result),
    badge: badge(result),
    reason: html`<strong>${VERDICTS[verdictOf(result)].meaning}</strong>
      <span class="muted">${capital(figures)}</span>`,
    steering: (part) => thumbs({ id, part }),
  };
}

function outlinesOf({ evidence, object, found }) {
  const outline = evidence?.image_outline ?? object?.outline;
  return outline ? [outline] : found.map((place) => place.outline).filter(Boolean);
}

function verdictOf({ verdict, evidence, fits }) {
  if (verdict === "similar") return fits ? "fits" : verdict;
  return verdict === "match" && evidence?.copy ? "copy" : verdict;
}

function badge(result) {
  const verdict = verdictOf(result);
  const { symbol } = VERDICTS[verdict];
  return html`<span class="badge ${result.verdict}">
    ${symbol && icon(symbol)}${capital(verdict)}
  </span>`;
}

function tile(result) {
  const { id, part, verdict, score, found } = result;
  const outlines = verdict === "duplicate" ? [] : outlinesOf(result);
  const inName = found.find(({ field, text }) => field === "id" && text === id);
  const other = found.find((place) => place !== inName);
  return {
    href: href({ ...route.value, open: id, at: partText(part) }),
    name: inName && marked(inName, LEAD),
    note: other ? marked(other, LEAD) : score.toFixed(2),
    marks: [
      outlines.length > 0 && overlay(result, spotlight(result, ...outlines)),
      verdict !== "similar" && badge(result),
    ],
    actions: [thumbs(result), searchAction(result)],
  };
}

/** They steer by the part that is shown, and close an opened picture to show what came of it. */
function thumbs({ id, part }) {
  const { like, unlike, mode } = route.value;
  const [example, steer] = [
    exampleOf(id, part),
    (lists) => change({ ...lists, open: null, at: null }),
  ];
  const liked = like.includes(example);
  const more = () =>
    steer({ like: liked ? like.filter((each) => each !== example) : [...like, example] });
  const less = () =>
    steer({
      like: like.filter((each) => exampleId(each) !== id),
      unlike: [...new Set([...unlike, example])],
    });
  return (
    ranksByMeaning(mode) &&
    html`<${Button} symbol="like" label="More like this" aria-pressed=${liked} does=${more} />
      <${Button} symbol="unlike" label="Less like this" does=${less} />`
  );
}

function NothingFound({ text: words, mode, filter, truncated }) {
  if (words) {
    const text = `No name, field or printed text has these words${filter ? " and passes the filter" : ""}.`;
    return html`<${Notice} symbol="search" title=${NOTHING_FITS} text=${text}>
      <${RemoveFilter} /><${TurnOnModel} />
    <//>`;
  }
  if (mode !== "match") {
    const text = filter ? "No picture passes the filter." : "Try another mode, or another picture.";
    return html`<${Notice} symbol="search" title="Nothing found" text=${text}>
      <${RemoveFilter}
    /><//>`;
  }
  const none = filter
    ? "No match passes the filter. There may be one among the pictures that it hides."
    : "No picture here shows the same thing. There may be some that look like it.";
  const text = truncated ? "Time ran out before any was confirmed." : none;
  return html`<${Notice} symbol="search" title="No confirmed match" text=${text}>
    <${RemoveFilter} />
    <${Button} does=${() => change({ mode: null })}>Show similar pictures<//>
  <//>`;
}
