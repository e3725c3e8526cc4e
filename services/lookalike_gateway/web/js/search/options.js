// What narrows or steers a search: the filter, the results that were liked or not, and the mode.

import { Chip, Select, Toolbar } from "../controls.js";
import { FILTER_PANEL, filterChips } from "../filter/form.js";
import { plural } from "../format.js";
import { change, route } from "../route.js";
import { html } from "../ui.js";
import { queryPicture, ranksByMeaning } from "./query.js";

const MODES = {
  auto: ["Best", "Confirmed matches first, then the most similar"],
  match: ["Matches", "Only the same picture or object, confirmed by geometry"],
  similar: ["Similar", "By what the picture shows, with nothing confirmed"],
  object: ["Object", "By one object of the picture"],
  objects: ["All objects", "By all of the picture's objects together"],
  tfidf: ["Visual words", "By shared visual words, weighted by TF-IDF"],
};
const GROUPS = { "": "Automatic groups", labels: "By labels", discovered: "By discovered groups" };
const MODE_PANEL = { name: "Mode", symbol: "settings", Panel: Modes };

export function Options() {
  const { mode = "auto", text, like, unlike } = route.value;
  const panels = queryPicture() && !text ? [FILTER_PANEL, MODE_PANEL] : [FILTER_PANEL];
  const liked = (symbol, words, ids) =>
    ids.length > 0 &&
    html`<${Chip}
      symbol=${symbol}
      text="${words} ${plural(ids.length, "picture")}"
      remove=${() => change({ [symbol]: [] })}
    />`;
  const modeText = `Mode: ${MODES[mode]?.[0] ?? mode}`;
  const chips = [
    mode !== "auto" &&
      html`<${Chip} symbol="settings" text=${modeText} remove=${() => setMode("auto")} />`,
    filterChips(),
    ranksByMeaning(mode) && liked("like", "More like", like),
    liked("unlike", "Less like", unlike),
  ];
  return html`<${Toolbar} panels=${panels} chips=${chips} />`;
}

function Modes() {
  const { mode = "auto", groups = "" } = route.value;
  const choice = ([value, [name, about]]) =>
    html`<label class="check">
      <input type="radio" name="mode" checked=${value === mode} onChange=${() => setMode(value)} />
      <span>
        <strong>${name}</strong>
        <span class="hint">${about}</span>
      </span>
    </label>`;
  const setGroups = (value) => change({ groups: value || null });
  return html`<div class="card panel modes" role="radiogroup" aria-label="Mode">
    ${Object.entries(MODES).map(choice)}
    ${mode.startsWith("object") &&
    html`<${Select}
      aria-label="Groups"
      options=${Object.entries(GROUPS)}
      value=${groups}
      onChange=${setGroups}
    />`}
  </div>`;
}

/** The box and the likes stay in the route, also in a mode that makes no use of them. */
function setMode(mode) {
  const groups = mode.startsWith("object") ? route.value.groups : null;
  change({ mode: mode === "auto" ? null : mode, object: null, groups });
}
