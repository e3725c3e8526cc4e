// A search's answer: what was confirmed, apart from what only looks alike.

import { h } from "../dom.js";
import { capital, count, dotted, percent, plural } from "../format.js";
import { tile } from "../gallery.js";
import { icon, iconButton } from "../icons.js";
import { notice } from "../notices.js";
import { corners, overlay, spotlight } from "../pictures.js";
import { change, go, href } from "../route.js";
import { takesLikes } from "./controls.js";
import { boxOf } from "./query.js";

export const PAGE = 40;
const MAX_RESULTS = 1000;
const MEANINGS = {
  duplicate: "The same whole picture.",
  match: "The same object, or a part of the same picture.",
  similar: "It looks alike, but nothing is confirmed.",
};

export function resultSections(route, answer) {
  const { results, took_ms: took, truncated, group } = answer;
  const { mode = "auto", limit = PAGE } = route;
  if (!results.length) return nothingFound(route, truncated);
  const confirmed = results.filter((result) => result.verdict !== "similar");
  const similar = results.filter((result) => result.verdict === "similar");
  const summary = `${plural(results.length, "result")} in ${count(Math.round(took))} ms`;
  const unconfirmed = mode === "auto" && !confirmed.length;
  const about = unconfirmed
    ? "No match was confirmed; these are the nearest"
    : "The nearest, with nothing confirmed";
  const more = () => change({ limit: Math.min(2 * limit, MAX_RESULTS) }, { replace: true });
  const full = results.length >= limit && limit < MAX_RESULTS;
  return [
    truncated && h("p.warning", {}, icon("wait"), "Time ran out, so some matches may be missing."),
    section("confirmed", "The same picture or object, confirmed by geometry", confirmed, route),
    section("similar", group ? prediction(group) : about, similar, route),
    h(
      "footer",
      {},
      full && h("button.button", { onclick: more, "data-key": "more" }, "Show more"),
      h("p.hint", { role: "status" }, summary),
    ),
  ];
}

/** What the opened result shows beside the query. */
export function comparison(route, answer, result, query) {
  const { evidence, verdict, score } = result;
  const box = boxOf(route);
  const agreement = evidence?.inliers > 0 && `${plural(evidence.inliers, "keypoint")} agree`;
  const figures = dotted(agreement, evidence?.mirrored && "mirrored", `score ${score.toFixed(2)}`);
  return {
    query,
    queryOutline: evidence?.query_outline ?? answer.object?.outline ?? (box && corners(box)),
    imageOutline: outlineOf(result),
    badge: badge(result),
    reason: [h("strong", {}, MEANINGS[verdict]), " ", h("span.muted", {}, capital(figures))],
  };
}

function prediction({ kind, name, confidence }) {
  return `Predicted ${kind === "labels" ? "label" : "group"}: ${name} (${percent(confidence)})`;
}

const outlineOf = (result) => result.evidence?.image_outline ?? result.object?.outline;

function badge({ verdict }) {
  const symbol = { duplicate: "duplicates", match: "check" }[verdict];
  return h(`span.badge.${verdict}`, {}, symbol && icon(symbol), capital(verdict));
}

function section(kind, about, results, route) {
  if (!results.length) return null;
  const title = h("h2", {}, capital(kind), h("span.count", {}, count(results.length)));
  return h(
    `section.${kind}`,
    { "aria-label": capital(kind) },
    h("div.section-head", {}, title, h("p.aside", {}, about)),
    h(
      "ul.gallery",
      {},
      results.map((result) => resultTile(result, route)),
    ),
  );
}

function resultTile(result, route) {
  const { id, verdict, score } = result;
  const { collection, like, unlike, mode, filter } = route;
  const outline = verdict !== "duplicate" && outlineOf(result);
  const liked = like.includes(id);
  const others = like.filter((each) => each !== id);
  const action = (name, label, onclick, more) =>
    iconButton(name, label, onclick, { "data-key": `${name} ${id}`, ...more });
  const toggleLike = () => change({ like: liked ? others : [...like, id] });
  return tile(result, {
    href: href({ ...route, open: id }),
    note: score.toFixed(2),
    marks: [
      outline && overlay(result, spotlight(result, outline)),
      verdict !== "similar" && badge(result),
    ],
    actions: [
      takesLikes(mode) && [
        action("like", "More like this", toggleLike, { "aria-pressed": `${liked}` }),
        action("unlike", "Less like this", () => change({ like: others, unlike: [...unlike, id] })),
      ],
      action("search", "Search with this", () => go({ view: "search", collection, id, filter })),
    ],
  });
}

function nothingFound({ mode, filter }, truncated) {
  const button = (text, fields) => h("button.button", { onclick: () => change(fields) }, text);
  const unfilter = filter && button("Remove the filter", { filter: null });
  if (mode === "match") {
    const text = truncated
      ? "Time ran out before any was confirmed."
      : "No picture here shows the same thing. There may be some that look like it.";
    const widen = button("Show similar pictures", { mode: "auto" });
    return notice("search", "No confirmed match", text, widen, unfilter);
  }
  const text = filter ? "No picture passes the filter." : "Try another mode, or another picture.";
  return notice("search", "Nothing found", text, unfilter);
}
