// Alerts: each new picture that a watch has caught, beside the listed one.

import { useAnswer } from "./answers.js";
import { get, within } from "./api.js";
import { Button, PageHead, Select, moreButton } from "./controls.js";
import { Pane } from "./details.js";
import { dotted, moment, partName } from "./format.js";
import { useList } from "./lists.js";
import { Notice, loadFailure } from "./notices.js";
import { partText } from "./parts.js";
import { Picture } from "./pictures.js";
import { change, href, hrefIn, pathTo, route } from "./route.js";
import { comparison } from "./search/results.js";
import { collection, pollCount, write } from "./server.js";
import { can, me } from "./session.js";
import { html } from "./ui.js";

const PAGE = 20;
// The header asks at every poll, so it counts no further.
const COUNTED = 9;

export const seesAlerts = () => !me.value.filter && !me.value.images;

/** The answer that has the collection's watches, each with the number of its open `alerts`. */
export function useWatches() {
  const name = seesAlerts() && collection.value?.name;
  async function load(signal) {
    const counted = async (watch) => {
      const query = { watch: watch.name, limit: COUNTED + 1 };
      const { items } = await get(within(name, "alerts"), { query, signal });
      return { ...watch, alerts: items.length };
    };
    return Promise.all((await get(within(name, "watches"), { signal })).items.map(counted));
  }
  return useAnswer(name && `watches of ${name}`, load, pollCount.value);
}

export function alertCount(watches = []) {
  const sum = watches.reduce((total, { alerts }) => total + alerts, 0);
  return sum > COUNTED ? `${COUNTED}+` : sum;
}

export function AlertsView() {
  const answer = useWatches();
  const watches = answer.value ?? [];
  const watch =
    watches.find(({ name }) => name === route.value.watch) ?? watches.find(({ alerts }) => alerts);
  const options = { query: { watch: watch?.name }, limit: PAGE, version: pollCount.value };
  const list = useList(watch && pathTo("alerts"), options);
  const about = "New pictures that fit one in a watched list, the oldest first.";
  const text = "A watch raises one when a new picture fits a picture in its list.";
  return html`<div class="narrow">
    <${PageHead} title="Alerts" about=${about}>
      ${
        watch &&
        watches.length > 1 &&
        html`<${Select}
          aria-label="Watch"
          options=${watches.map((each) => [each.name, `${each.name} (${alertCount([each])})`])}
          value=${watch.name}
          onChange=${(name) => change({ watch: name })}
        />`
      }
    <//>
    ${!list.items && loadFailure("The alerts", watch ? list : answer)}
    ${
      answer.value &&
      !watch?.alerts &&
      html`<${Notice} symbol="alerts" title="No alerts" text=${text}>
        ${can("write") && html`<a class="button" href=${hrefIn("settings")}>Set up watches</a>`}
      <//>`
    }
    <ul class="alerts">
      ${list.items?.map((alert) => html`<${Alert} key=${alert.number} alert=${alert} />`)}
    </ul>
    ${moreButton(list, "Later alerts")}
  </div>`;
}

function Alert({ alert }) {
  const { number, collection, against, listed, evidence } = alert;
  const { badge, reason } = comparison(alert);
  const dismiss = () => write("DELETE", within(collection, "alerts", `${number}`));
  return html`<li class="card">
    <div class="row">
      ${badge}
      <time class="hint">${moment(alert.raised_at)}</time>
      ${can("write") && html`<${Button} kind="small" does=${dismiss}>Dismiss<//>`}
    </div>
    <div class="panes">
      ${pane("New", collection, alert, evidence?.query_outline)}
      ${pane(`In ${against}`, against, listed, evidence?.image_outline)}
    </div>
    <div class="row">${reason}</div>
  </li>`;
}

function pane(side, collection, image, outline) {
  const { id, part, verdict } = image;
  const caption = html`<a
    href=${href({ view: "browse", collection, open: id, at: partText(part) })}
  >
    ${dotted(`${side}: ${id}`, part && partName(part))}
  </a>`;
  const outlines = outline && verdict !== "duplicate" ? [outline] : [];
  return html`<${Pane} size=${image} outlines=${outlines} caption=${caption}>
    <${Picture} image=${image} alt=${id} />
  <//>`;
}
