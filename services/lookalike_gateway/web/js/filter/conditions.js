// The route's filter as a list of conditions, each `{field, operator, operand}`, and in words.

import { asText } from "../format.js";
import { change, route } from "../route.js";

const FIELD_NAMES = {
  id: "Name or path",
  label: "Label",
  label_source: "Label given by",
  "file.title": "Title",
  "file.caption": "Caption",
  "file.keywords": "Keywords",
  "file.people": "People",
  "file.creator": "Creator",
  "file.rights": "Rights",
  "file.rating": "Rating",
  "file.city": "City",
  "file.region": "Region",
  "file.country": "Country",
  "file.taken": "Date taken",
  "file.make": "Camera maker",
  "file.model": "Camera",
  "file.format": "Format",
  "file.width": "Width",
  "file.height": "Height",
  "file.bytes": "Size in bytes",
  "file.pages": "Pages",
  "file.seconds": "Length in seconds",
  "file.latitude": "Latitude",
  "file.longitude": "Longitude",
  "quality.sharpness": "Sharpness",
  "quality.brightness": "Brightness",
};

const OPERATORS = {
  in: "is",
  not: "is not",
  contains: "contains",
  prefix: "starts with",
  gte: "is at least",
  lte: "is at most",
  gt: "is above",
  lt: "is below",
};
const FOR_DATES = {
  gte: "is on or after",
  lte: "is on or before",
  gt: "is after",
  lt: "is before",
};
const DAY = /^\d{4}-\d\d-\d\d/;

const isObject = (value) => value?.constructor === Object;

export const isBuiltIn = (field) => Object.hasOwn(FIELD_NAMES, field);
export const fieldName = (field) => (isBuiltIn(field) ? FIELD_NAMES[field] : field);
export const operatorName = (operator, ofDates) =>
  (ofDates && FOR_DATES[operator]) || OPERATORS[operator] || operator;

/** The route's conditions. A link may hold a filter that is none, and the service says why. */
export function conditions() {
  try {
    return split(JSON.parse(route.value.filter ?? "{}"));
  } catch {
    return [];
  }
}

function split(filter) {
  return Object.entries(filter).flatMap(([field, test]) => {
    if (field === "all") return test.flatMap(split);
    if (field === "any") return [{ field, operand: test.map(split) }];
    const tests = Object.entries(isObject(test) ? test : { in: [test].flat() });
    return tests.map(([operator, operand]) => ({ field, operator, operand }));
  });
}

/** The API's filter for these conditions, as JSON. Null if there are none. */
export const filterText = (list) => (list.length ? JSON.stringify(joined(list)) : null);

function joined(list) {
  const clauses = list.map(({ field, operator, operand }) => ({
    [field]: operator ? { [operator]: operand } : operand.map(joined),
  }));
  const distinct = new Set(list.map(({ field }) => field)).size === list.length;
  return distinct ? Object.assign({}, ...clauses) : { all: clauses };
}

export const setConditions = (list) => change({ filter: filterText(list) });

/** The values that `field` is allowed to be. */
export function valuesOf(list, field) {
  return list.find((each) => each.field === field && each.operator === "in")?.operand ?? [];
}

export function withValues(list, field, values) {
  const others = list.filter((each) => each.field !== field || each.operator !== "in");
  return values.length ? [...others, { field, operator: "in", operand: values }] : others;
}

/** A second value for "is" widens the first. Any other condition narrows what is there. */
export function withCondition(list, { field, operator, operand }) {
  if (operator !== "in") return [...list, { field, operator, operand }];
  return withValues(list, field, [...new Set([...valuesOf(list, field), operand])]);
}

export function inWords({ field, operator, operand }) {
  if (!operator) return operand.map((list) => list.map(inWords).join(" and ")).join(", or ");
  const values = [operand].flat().map((value) => (value === null ? "empty" : asText(value)));
  return `${fieldName(field)} ${operatorName(operator, DAY.test(operand))} ${values.join(" or ")}`;
}

/** A message of the service's, with its operators as the page names them. */
export function inPlainWords(message) {
  return message.replace(/[`"']?\b(gte|lte|gt|lt)\b[`"']?/g, (_, word) => `“${OPERATORS[word]}”`);
}
