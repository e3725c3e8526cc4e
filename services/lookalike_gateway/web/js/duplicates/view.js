// Scanning for duplicates or for edited copies, and the groups that a scan has found.

import { useGet } from "../answers.js";
import { within } from "../api.js";
import { Button, PageHead, Segmented, Select, moreButton } from "../controls.js";
import { NoPictures } from "../empty.js";
import { moment } from "../format.js";
import { Placeholders } from "../gallery.js";
import { cancelJob, progressText } from "../jobs.js";
import { useList } from "../lists.js";
import { Notice, Warning, loadFailure } from "../notices.js";
import { go, route } from "../route.js";
import { collection, collections, pollCount, revisionOf, write } from "../server.js";
import { can } from "../session.js";
import { html } from "../ui.js";
import { Comparison } from "./comparison.js";
import { Group } from "./group.js";
import { keepBest } from "./resolving.js";

const PAGE = 20;
const KINDS = {
  duplicates: {
    title: "Duplicates",
    about: "The same picture in another size or format, or turned. Spares go to the bin.",
  },
  copies: {
    title: "Copies",
    about: "Pictures made from one another: cropped, recoloured or captioned. They are for review.",
  },
};

export function DuplicatesView() {
  const { collection: name, against, open, beside } = route.value;
  const kind = against || route.value.kind === "copies" ? "copies" : "duplicates";
  const [path, query] = [within(name, "duplicates"), { kind, against }];
  const revisions = [name, against].map(revisionOf);
  // A scan begins and ends with no change to the collection, so its state is read at every poll.
  const status = useGet(path, { ...query, limit: 1 }, `${pollCount.value} ${revisions}`).value;
  const version = JSON.stringify([revisions, status?.state, status?.scanned_at]);
  const list = useList(path, { query, limit: PAGE, version });
  const scan = list.first;
  const start = () => write("POST", path, { json: query });
  const scanButton = (look, text) =>
    can("write") && html`<${Button} kind=${look} symbol="duplicates" does=${start}>${text}<//>`;
  // In any other state, the groups are not those of the scan that `job` names.
  const resolvable = ["current", "outdated"].includes(scan?.state) && list.items.length > 0;
  const opened = list.items?.find(({ ids }) => ids[0] === beside && ids.includes(open));

  return html`<div class="narrow">
    <${PageHead} ...${KINDS[kind]}><${Scope} kind=${kind} /><//>
    ${scan?.job &&
    html`<${ScanState} scan=${scan}>
      ${scan.state !== "running" && scanButton("", "Scan again")}
      ${kind === "duplicates" &&
      can("write") &&
      resolvable &&
      html`<${Button} symbol="check" does=${() => keepBest(scan.job)}>Keep the best of each<//>`}
    <//>`}
    ${scan && !scan.job && html`<${NeverScanned}>${scanButton("primary", `Scan for ${kind}`)}<//>`}
    <${Groups} list=${list} kind=${kind} />
    ${opened && html`<${Comparison} key=${opened.ids[0]} group=${opened} kind=${kind} />`}
  </div>`;
}

function Scope({ kind }) {
  const { collection: name, against = "" } = route.value;
  const visit = (fields) => go({ view: "duplicates", collection: name, ...fields });
  const others = collections.value.map((each) => each.name).filter((each) => each !== name);
  const places = [
    ["", "Within this collection"],
    ...others.map((each) => [each, `Against ${each}`]),
  ];
  const kinds = Object.entries(KINDS).map(([value, { title }]) => [value, title]);
  return html`<div class="row">
    ${kind === "copies" &&
    others.length > 0 &&
    html`<${Select}
      aria-label="Where to look"
      options=${places}
      value=${against}
      onChange=${(other) => visit({ kind, against: other || null })}
    />`}
    <${Segmented}
      label="Kind"
      options=${kinds}
      value=${kind}
      onChange=${(kind) => visit({ kind })}
    />
  </div>`;
}

function ScanState({ scan: { job, state, notice, scanned_at: scanned }, children }) {
  return html`${state === "running"
      ? html`<${Running} id=${job} notice=${notice} />`
      : notice && html`<${Warning} text=${notice} />`}
    <div class="row scanned">
      <p class="hint">${scanned && `Scanned ${moment(scanned)}`}</p>
      ${children}
    </div>`;
}

function Running({ id, notice }) {
  // A search key may not read jobs.
  const job = useGet(can("write") && `v1/jobs/${id}`, {}, pollCount.value).value;
  return html`<div class="card job scanning">
    <div class="row job-head">
      <h3>Scanning</h3>
      ${job && html`<${Button} kind="small" does=${() => cancelJob(id)}>Cancel<//>`}
    </div>
    <progress aria-label="Progress" ...${job && { value: job.progress }} />
    <p class="muted">${job ? progressText(job) : notice}</p>
  </div>`;
}

function NeverScanned({ children }) {
  if (!collection.value.images) return html`<${NoPictures} />`;
  const text = children
    ? "A scan compares every picture with the rest. It changes nothing."
    : "Starting a scan needs a key with the role `write`.";
  return html`<${Notice} symbol="duplicates" title="Not scanned yet" text=${text}>${children}<//>`;
}

function Groups({ list, kind }) {
  const { items, first } = list;
  if (!items) return loadFailure(`The ${kind}`, list) ?? html`<${Placeholders} />`;
  // Only a scan that is complete, and that has seen every picture, can give the all-clear.
  if (!items.length && first.state === "current") {
    return html`<${Notice}
      symbol="check"
      title="No ${kind}"
      text="None remain from the latest scan."
    />`;
  }
  return html`<ul class="groups">
      ${items.map((group) => html`<${Group} key=${group.ids[0]} group=${group} kind=${kind} />`)}
    </ul>
    ${moreButton(list)}`;
}
