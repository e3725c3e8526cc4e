// The search view before there is a query: some of the collection's pictures, to start from.

import { useGet } from "../answers.js";
import { within } from "../api.js";
import { Gallery, Placeholders } from "../gallery.js";
import { Failure } from "../notices.js";
import { hrefIn, route } from "../route.js";
import { html } from "../ui.js";

const SUGGESTIONS = 24;

export function Suggestions() {
  const { collection, filter } = route.value;
  const { value, error, retry } = useGet(within(collection, "images"), { limit: SUGGESTIONS });
  const tile = ({ id }) => ({ href: hrefIn("search", { id, filter }) });
  return html`<div class="section-head">
      <h2>Or start from one of yours</h2>
      <a class="aside" href=${hrefIn("browse")}>Browse all</a>
    </div>
    ${value && html`<${Gallery} kind="bare" images=${value.items} tile=${tile} />`}
    ${!value &&
    error &&
    html`<${Failure} title="The pictures did not load" error=${error} retry=${retry} />`}
    ${!value && !error && html`<${Placeholders} />`}`;
}
