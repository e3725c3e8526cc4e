// Browsing by the date taken: the order, the months' headings, and the jump to a year.

import { useGet } from "../answers.js";
import { within } from "../api.js";
import { Select } from "../controls.js";
import { filterText } from "../filter/conditions.js";
import { go, route } from "../route.js";
import { html } from "../ui.js";

export const TAKEN = "file.taken";
const ORDERS = Object.entries({ "": "Newest first", id: "By name" });
const MONTHS = Array.from({ length: 12 }, (_, month) =>
  new Date(2000, month).toLocaleString("en", { month: "long" }),
);

/** A field of the metadata with this name corrects what the file says. */
const takenOf = (image) => `${image?.metadata[TAKEN] ?? image?.file.taken ?? ""}`;

export function monthOf(image) {
  const [, year, month] = /^(\d{4})-(\d\d)\b/.exec(takenOf(image)) ?? [];
  return MONTHS[month - 1] ? `${MONTHS[month - 1]} ${year}` : takenOf(image) || "No date";
}

/** A jump leaves out the later years, so that nothing between is loaded. The undated stay. */
export const upTo = (year) => ({ field: TAKEN, operator: "not", operand: { gt: year } });

/** The choice of an order, and of a year among those of the pictures that meet `conditions`. */
export function DateControls({ conditions }) {
  const { collection, sort = "", year = "" } = route.value;
  const useYear = (order) => {
    const query = { filter: filterText(conditions), sort: order, limit: 1 };
    const first = useGet(!sort && within(collection, "images"), query).value?.items[0];
    return Number(/\d{4}/.exec(takenOf(first))?.[0]);
  };
  const [latest, earliest] = [useYear(`-${TAKEN}`), useYear(TAKEN)];
  const years = Array.from({ length: latest - earliest + 1 }, (_, back) => `${latest - back}`);
  const visit = (field) => (value) => go({ ...route.value, year: null, [field]: value || null });
  return html`<${Select} aria-label="Order" options=${ORDERS} value=${sort} onChange=${visit("sort")} />
    ${(years.length > 1 || year) &&
    html`<${Select}
      aria-label="Jump to a year"
      options=${[["", year ? "All years" : "Jump to year"], ...years.map((each) => [each, each])]}
      value=${year}
      onChange=${visit("year")}
    />`}`;
}
