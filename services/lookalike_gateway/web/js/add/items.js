// A job's files by what became of them, and the choice to make where a name was taken.

import { useAnswer } from "../answers.js";
import { Button } from "../controls.js";
import { capital, plural } from "../format.js";
import { useList } from "../lists.js";
import { confirmed, prose } from "../notices.js";
import { html, useState } from "../ui.js";
import { startResend, takenIds } from "./resume.js";

/** The first `size` files of one of a job's lists. They load when it is opened. */
export function FileList({ title, size, path, query, opened = false }) {
  const [open, setOpen] = useState(null);
  const shown = open ?? opened;
  const list = useList(shown && path, { query, version: size });
  const { items = [], showMore, error, retry } = list;
  const more = list.more && items.length < size;
  return html`<details open=${shown} onToggle=${(event) => setOpen(event.target.open)}>
    <summary>${title}</summary>
    <div class="item-list">
      <ul>
        ${items.slice(0, size).map(row)}
      </ul>
      ${more && html`<${Button} kind="link" does=${showMore}>Show more<//>`}
      ${error && html`<${Button} kind="link" does=${retry}>${error.message} Try again<//>`}
    </div>
  </details>`;
}

function reasonOf({ id, error, was, note, reason = error?.message ?? note }) {
  if (was) return `Was ${was}`;
  // The service's words may end by suggesting a flag of the command line.
  return capital(reason?.replace(`${id}: `, "").replace(/ [^.]*--replace[^.]*\.$/, "") ?? "");
}

function row(item) {
  return html`<li key=${item.id}>
    <span class="item-id">${item.id}</span>
    <span class="muted">${prose(reasonOf(item))}</span>
  </li>`;
}

/** Nothing, unless other pictures have some of this job's names. `choices(ids)` gives buttons. */
export function TakenNames({ job, choices }) {
  const load = (signal) => takenIds(job, signal);
  const ids = useAnswer(job.counts.failed && `taken in ${job.id}`, load, job.counts.failed).value;
  if (!ids?.length) return null;
  return html`<div class="row conflict">
    <p>${plural(ids.length, "name is", "names are")} in use already. Nothing was replaced.</p>
    ${choices(ids, job)}
  </div>`;
}

export function resendChoices(ids, job) {
  async function replace() {
    const title = `Replace ${plural(ids.length, "picture")}?`;
    const text =
      "These go to the bin. The new files take over their names, labels and fields. " +
      "A file that was only renamed keeps its own.";
    if (await confirmed({ title, text, names: ids, action: "Replace" }))
      await startResend(job, "replace", ids);
  }
  return html`<${Button} kind="small" does=${() => startResend(job, "keep", ids)}>Keep both<//>
    <${Button} kind="small" does=${replace}>Replace<//>`;
}
