// Builds a filter from the fields and values that the collection really has.

import { useAnswer, useGet } from "../answers.js";
import { get, getAll } from "../api.js";
import { Button, Chip, Select } from "../controls.js";
import { count } from "../format.js";
import { Warning, loadFailure, prose } from "../notices.js";
import { change, pathTo, route } from "../route.js";
import { html, submitted, useState } from "../ui.js";
import {
  conditions,
  fieldName,
  filterText,
  inPlainWords,
  inWords,
  isBuiltIn,
  operatorName,
  setConditions,
  valuesOf,
  withCondition,
  withValues,
} from "./conditions.js";

const VALUES_OFFERED = 12;
const COMPARISONS = {
  text: ["in", "not", "contains", "prefix"],
  number: ["gte", "lte", "in", "not"],
  date: ["gte", "lte", "in"],
};
// What people most often look for comes first, then their own fields, then the built-in ones.
const LEADING = ["label", "file.taken", "file.model"];
const rankOf = ({ name }) =>
  LEADING.includes(name) ? LEADING.indexOf(name) - LEADING.length : Number(isBuiltIn(name));

export const FILTER_PANEL = { name: "Filter", symbol: "filter", Panel: FilterPanel };

function FilterPanel() {
  const path = pathTo("fields");
  const answer = useAnswer(path, (signal) => getAll(path, { query: { values: 1 }, signal }));
  const fields = answer.value?.toSorted((a, b) => rankOf(a) - rankOf(b));
  if (!fields) return loadFailure("The fields", answer) ?? html`<div class="card panel pending" />`;
  return fields.length > 0 && html`<${FilterForm} fields=${fields} />`;
}

function FilterForm({ fields }) {
  const [chosen, choose] = useState(null);
  const { name, type, min, max } = fields.find((field) => field.name === chosen) ?? fields[0];
  const [draft, setDraft] = useState({});
  const comparisons = name === "id" ? ["contains", "prefix"] : (COMPARISONS[type] ?? ["in", "not"]);
  const { operator = comparisons[0], operand = "", problem } = draft.name === name ? draft : {};
  const edit = (more) => setDraft({ name, operator, operand, ...more });

  // A condition that the service refuses, or whose value no picture has, never reaches the route.
  async function apply(value = operand.trim()) {
    const condition = { field: name, operator, operand: value };
    const trial = { ...condition, operator: operator === "not" ? "in" : operator };
    const query = { filter: filterText(withCondition([], trial)), limit: 1 };
    try {
      const { total, warnings } = await get(pathTo("images"), { query });
      const none = warnings[0]?.message ?? `There is no picture whose ${inWords(trial)}.`;
      if (!total && !["gte", "lte"].includes(operator)) return edit({ problem: none });
    } catch (error) {
      return edit({ problem: inPlainWords(error.message) });
    }
    setConditions(withCondition(conditions(), condition));
    setDraft((now) => (now.operand === operand ? { ...now, operand: "", problem: null } : now));
  }

  const names = fields.map((field) => [field.name, fieldName(field.name)]);
  const options = comparisons.map((each) => [each, operatorName(each, type === "date")]);
  const range = (min ?? null) !== null && `Its values go from ${min} to ${max}.`;
  return html`<form class="card panel filter" aria-label="Filter" onSubmit=${submitted(apply)}>
    <${Select} aria-label="Field" options=${names} value=${name} onChange=${choose} />
    <${Select}
      aria-label="Comparison"
      options=${options}
      value=${operator}
      onChange=${(operator) => edit({ operator })}
    />
    <input
      aria-label="Value"
      placeholder="Value"
      required
      type=${type === "date" ? "date" : "text"}
      value=${operand}
      onInput=${(event) => edit({ operand: event.target.value })}
    />
    <button class="button primary">Apply</button>
    ${problem && html`<p class="problem" role="alert">${prose(problem)}</p>`}
    ${range && html`<p class="hint">${range}</p>`}
    ${!range &&
    name !== "id" &&
    html`<${Values} key=${name} field=${name} typed=${operand.trim()} mend=${problem && apply} />`}
  </form>`;
}

/** A field's commonest values that hold what was `typed`. A click toggles one, or `mend`s a typo. */
function Values({ field, typed, mend }) {
  const query = { name: field, values: VALUES_OFFERED, contains: typed || null };
  const { values = [], more_values: more } =
    useGet(pathTo("fields"), query).value?.items[0] ?? {};
  const chosen = valuesOf(conditions(), field);
  const option = ({ value, images }) => {
    const on = chosen.includes(value);
    const next = on ? chosen.filter((each) => each !== value) : [...chosen, value];
    const toggle = () => setConditions(withValues(conditions(), field, next));
    return html`<li key=${value}>
      <button
        type="button"
        class="value"
        aria-pressed=${on}
        onClick=${mend ? () => mend(value) : toggle}
      >
        <span>${value}</span>
        <span class="count">${count(images)}</span>
      </button>
    </li>`;
  };
  return html`<ul class="row values" aria-label="Commonest">
    ${mend && values.length > 0 && html`<li class="hint">Did you mean</li>`}
    ${values.map(option)}${more && html`<li class="hint">Type to find others.</li>`}
  </ul>`;
}

export function filterChips() {
  const list = conditions();
  if (route.value.filter && !list.length) {
    return html`<${Chip}
      symbol="filter"
      text=${route.value.filter}
      remove=${() => setConditions([])}
    />`;
  }
  return list.map((each) => {
    const remove = () => setConditions(list.filter((other) => other !== each));
    return html`<${Chip} symbol="filter" text=${inWords(each)} remove=${remove} />`;
  });
}

export function RemoveFilter() {
  const remove = () => change({ filter: null });
  return route.value.filter && html`<${Button} does=${remove}>Remove the filter<//>`;
}

/** What the service remarked of a filter, such as a field that no picture has. */
export const filterWarnings = ({ warnings = [] } = {}) =>
  warnings.map(({ message }) => html`<${Warning} text=${inPlainWords(message)} />`);
