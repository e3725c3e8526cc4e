// Builds the API's filter from a field, a comparison and a value.

import { get, within } from "../api.js";
import { fill, h, submitted } from "../dom.js";
import { asText } from "../format.js";
import { change, currentRoute } from "../route.js";

// Values stay text: the service compares text that spells a number or a date as one.
const COMPARISONS = {
  is: (value) => value,
  "is not": (value) => ({ not: value }),
  "is one of": (value) => value.split(",").map((each) => each.trim()),
  "is at least": (value, range) => ({ ...range, gte: value }),
  "is at most": (value, range) => ({ ...range, lte: value }),
};
const SIGNS = { gt: ">", gte: "≥", lt: "<", lte: "≤", not: "is not", eq: "is", in: "is" };

const isObject = (value) => value?.constructor === Object;

export function filterForm(collection) {
  const [fields, values] = ["filter-fields", "filter-values"].map((id) => h("datalist", { id }));
  const input = (label, more) =>
    h("input", { "aria-label": label, placeholder: label, required: true, ...more });
  const field = input("Field", { value: "label", list: fields.id, oninput: suggestValues });
  const value = input("Value", { list: values.id });
  const names = Object.keys(COMPARISONS).map((name) => h("option", {}, name));
  const comparison = h("select", { "aria-label": "Comparison" }, names);
  const element = h("form.filter", { hidden: true, onsubmit: submitted(apply) }, [
    field,
    comparison,
    value,
    h("button.button.primary", {}, "Apply"),
    fields,
    values,
  ]);
  let [labels, records] = [[], []];

  function apply() {
    const [filter, name] = [filterOf(currentRoute()), field.value.trim()];
    const range = isObject(filter[name]) ? filter[name] : {};
    setFilter({ ...filter, [name]: COMPARISONS[comparison.value](value.value.trim(), range) });
    value.value = "";
  }

  function suggestValues() {
    const seen = records.flatMap((record) => record[field.value] ?? []).map(asText);
    offer(values, field.value === "label" ? labels : seen);
  }

  return {
    element,
    /** Says whether it is now open. */
    toggle() {
      element.hidden = !element.hidden;
      if (element.hidden) return false;
      value.focus();
      get(within(collection, "labels"), { query: { limit: 1000 } })
        .then(({ items }) => (labels = items.map(({ name }) => name)))
        .then(suggestValues, suggestValues);
      return true;
    },
    /** Offer the fields and values that these images have. */
    suggest(images) {
      records = images.map((image) => image.metadata);
      offer(fields, ["label", ...records.flatMap(Object.keys)]);
    },
  };
}

/** Each of the route's conditions, as `text`, with a way to `remove` it. */
export function conditions(route) {
  const filter = filterOf(route);
  return Object.entries(filter).map(([name, condition]) => ({
    text: `${name} ${isObject(condition) ? "" : "is "}${inWords(condition)}`,
    remove: () => setFilter({ ...filter, [name]: undefined }),
  }));
}

function inWords(condition) {
  if (Array.isArray(condition)) return condition.map(inWords).join(" or ");
  if (!isObject(condition)) return condition === null ? "empty" : asText(condition);
  const clause = ([word, operand]) => `${SIGNS[word] ?? word} ${inWords(operand)}`;
  return Object.entries(condition).map(clause).join(" and ");
}

function filterOf(route) {
  try {
    return { ...JSON.parse(route.filter ?? "{}") };
  } catch {
    return {}; // The service explains what is wrong with it.
  }
}

function setFilter(filter) {
  const text = JSON.stringify(filter);
  change({ filter: text === "{}" ? null : text });
}

function offer(list, texts) {
  fill(
    list,
    [...new Set(texts)].map((value) => h("option", { value })),
  );
}
