// The bar at the top: which collection, which view, and who is signed in.

import { alertCount, useWatches } from "./alerts.js";
import { Button } from "./controls.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { go, hrefIn, route } from "./route.js";
import { collection, collections } from "./server.js";
import { can, me, signOut } from "./session.js";
import { html } from "./ui.js";
import { VIEWS } from "./views.js";

const link = (name, badge) =>
  html`<a href=${hrefIn(name)} aria-current=${name === route.value.view ? "page" : null}>
    ${icon(VIEWS[name].symbol ?? name)}${capital(name)} ${badge}
  </a>`;

export function Header() {
  const offered = Object.keys(VIEWS).filter((name) => VIEWS[name].offered?.() ?? true);
  const { tabs, others } = Object.groupBy(offered, (name) => (VIEWS[name].tab ? "tabs" : "others"));
  const jobs = hrefIn(can("write") ? "add" : "browse");
  return html`<header class="bar">
    <div class="row place">
      <a class="brand" href=${hrefIn("search")}>
        <img src="static/icon.svg" alt="Lookalike" width="26" height="26" />
        <span aria-hidden="true">Lookalike</span>
      </a>
      <${Switcher} />
    </div>
    <nav aria-label="Views">${tabs.map((name) => link(name))} <${Menu} names=${others} /></nav>
    <div class="row end">
      ${collection.value?.idle === false && html`<a class="working" href=${jobs}>Working</a>`}
      ${
        !can("write") &&
        html`<span class="badge" title="This key cannot change anything.">Read only</span>`
      }
      <${Button}
        symbol="leave"
        label="Sign out"
        title="Sign out (${me.value.role} key)"
        does=${signOut}
      />
    </div>
  </header>`;
}

function Menu({ names }) {
  const watches = useWatches().value ?? [];
  const alerts = alertCount(watches);
  const badge =
    alerts !== 0 && html`<span class="badge failed" title="Open alerts">${alerts}</span>`;
  const entry = (name) =>
    name !== "alerts" ? link(name) : watches.length > 0 && link(name, badge);
  const place = ({ currentTarget: button }) =>
    button.popoverTargetElement.style.setProperty(
      "--left",
      `${button.getBoundingClientRect().x}px`,
    );
  const close = ({ target, currentTarget: menu }) => target.closest("a") && menu.hidePopover();
  const current = names.includes(route.value.view) || null;
  return html`<button popovertarget="more" aria-current=${current} onClick=${place}>
      ${icon("more")}More ${badge}
    </button>
    <div id="more" class="card" popover="auto" onClick=${close}>
      ${names.map(entry)}
      <a href="docs">${icon("code")}API</a>
    </div>`;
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
