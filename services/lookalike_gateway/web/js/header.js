// The bar at the top: which collection, which view, and who is signed in.

import { Button } from "./controls.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { go, hrefIn, route } from "./route.js";
import { collection, collections } from "./server.js";
import { can, me, signOut } from "./session.js";
import { html } from "./ui.js";

const TABS = { search: "search", browse: "search", add: "write", duplicates: "search" };

export function Header() {
  const tab = (name) =>
    html`<a href=${hrefIn(name)} aria-current=${name === route.value.view ? "page" : null}>
      ${icon(name)}${capital(name)}
    </a>`;
  const jobs = hrefIn(can("write") ? "add" : "browse");
  return html`<header class="bar">
    <div class="row place">
      <a class="brand" href=${hrefIn("search")}>
        <img src="static/icon.svg" alt="Lookalike" width="26" height="26" />
        <span aria-hidden="true">Lookalike</span>
      </a>
      <${Switcher} />
    </div>
    <nav aria-label="Views">
      ${Object.keys(TABS)
        .filter((name) => can(TABS[name]))
        .map(tab)}
    </nav>
    <div class="row end">
      ${collection.value?.idle === false && html`<a class="working" href=${jobs}>Working</a>`}
      ${!can("write") &&
      html`<span class="badge" title="This key cannot change anything.">Read only</span>`}
      <a class="api" href="docs">API</a>
      <${Button}
        symbol="leave"
        label="Sign out"
        title="Sign out (${me.value.role} key)"
        does=${signOut}
      />
    </div>
  </header>`;
}

function Switcher() {
  if (!collections.value.length) return null;
  const choose = (event) => go({ view: route.value.view, collection: event.target.value });
  const chosen = collection.value?.name ?? "";
  return html`<select class="switcher" aria-label="Collection" value=${chosen} onChange=${choose}>
    ${!chosen && html`<option value="" disabled>Choose…</option>`}
    ${collections.value.map(({ name }) => html`<option key=${name}>${name}</option>`)}
  </select>`;
}
