// How to search: the mode, the filter, and the results that were liked or not.

import { fill, h } from "../dom.js";
import { plural } from "../format.js";
import { icon, iconButton } from "../icons.js";
import { change, currentRoute } from "../route.js";
import { conditions, filterForm } from "./filter.js";

const MODES = {
  auto: ["Best", "Confirmed matches first, then the most similar"],
  match: ["Matches", "Only what geometry confirms"],
  similar: ["Similar", "By overall look"],
  object: ["Object", "By one object of the picture"],
  objects: ["All objects", "By all of the picture's objects together"],
  tfidf: ["Visual words", "By shared visual words, weighted by TF-IDF"],
};
const GROUPS = { "": "Automatic groups", labels: "By labels", discovered: "By discovered groups" };

export const takesLikes = (mode = "auto") => mode === "auto" || mode === "similar";

export function controls(collection) {
  const modes = h("div.segmented", { role: "group", "aria-label": "Mode" });
  // Stands in for the buttons where they do not fit.
  const menu = h(
    "select.mode-menu",
    { "aria-label": "Mode", onchange: () => setMode(menu.value) },
    Object.entries(MODES).map(([value, [name]]) => h("option", { value }, `Mode: ${name}`)),
  );
  const chips = h("div.chips");
  const form = filterForm(collection);
  const toggle = h(
    "button.button",
    { "aria-expanded": "false", onclick: () => (toggle.ariaExpanded = form.toggle()) },
    icon("filter"),
    "Filter",
  );
  const element = h(
    "div.controls",
    {},
    h("div.toolbar", {}, modes, menu, toggle),
    form.element,
    chips,
  );

  function show(route) {
    const { mode = "auto", like, unlike } = route;
    menu.value = mode;
    fill(
      modes,
      Object.keys(MODES).map((each) => modeButton(each, each === mode)),
    );
    fill(
      chips,
      mode.startsWith("object") && groupChoice(route),
      conditions(route).map(({ text, remove }) => chip("filter", text, remove)),
      like.length > 0 && chip("like", `More like ${pictures(like)}`, () => change({ like: [] })),
      unlike.length > 0 &&
        chip("unlike", `Less like ${pictures(unlike)}`, () => change({ unlike: [] })),
    );
  }

  return { element, show, suggest: form.suggest };
}

const pictures = (ids) => plural(ids.length, "picture");

function setMode(mode) {
  const { like, groups } = currentRoute();
  change({
    mode,
    object: null,
    like: takesLikes(mode) ? like : [],
    groups: mode.startsWith("object") ? groups : null,
  });
}

function modeButton(mode, pressed) {
  const [name, title] = MODES[mode];
  const onclick = () => setMode(mode);
  return h("button", { title, onclick, "aria-pressed": `${pressed}`, "data-key": mode }, name);
}

function groupChoice({ groups = "" }) {
  const option = ([value, text]) => h("option", { value, selected: value === groups }, text);
  const onchange = (event) => change({ groups: event.target.value || null });
  const attributes = { "aria-label": "Groups", "data-key": "groups", onchange };
  return h("select", attributes, Object.entries(GROUPS).map(option));
}

function chip(symbol, text, remove) {
  const button = iconButton("close", `Remove: ${text}`, remove);
  return h("span.chip", {}, icon(symbol), h("span", {}, text), button);
}
