// A job's files by what became of them, and the choice to make where a name was taken.

import { useAnswer } from "../answers.js";
import { getAll } from "../api.js";
import { Button } from "../controls.js";
import { capital, plural } from "../format.js";
import { useList } from "../lists.js";
import { aboutBin, confirmed, prose } from "../notices.js";
import { html, useState } from "../ui.js";
import { startResend } from "./resume.js";

const isTaken = ({ error }) => error?.code === "id_taken";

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
  if (isTaken({ error })) return "A different picture already has this name.";
  // The service's words may end by suggesting a flag of the command line.
  return capital(reason?.replace(`${id}: `, "").replace(/ [^.]*--replace[^.]*\.$/, "") ?? "");
}

function row(item) {
  return html`<li key=${item.id}>
    <span class="item-id">${item.id}</span>
    <span class="muted">${prose(reasonOf(item))}</span>
  </li>`;
}

/** Nothing, unless some of this job's names already belong to other pictures. */
export function TakenNames({ job }) {
  const load = async (signal) => {
    const failed = await getAll(`v1/jobs/${job.id}/items`, { query: { status: "failed" }, signal });
    return failed.filter(isTaken).map(({ id }) => id);
  };
  const ids = useAnswer(`taken in ${job.id}`, load, job.counts.failed).value;
  if (!ids?.length) return null;

  async function replace() {
    const title = `Replace ${plural(ids.length, "stored picture")}?`;
    const text =
      "What is stored under each name goes to the bin. A file that this browser has sent under " +
      `another name keeps its label and fields. Any other gets the name's. ${aboutBin()}`;
    if (await confirmed({ title, text, names: ids, action: "Replace" }))
      await startResend(job, "replace", ids);
  }

  const subject = plural(ids.length, "name already belongs", "names already belong");
  return html`<div class="row conflict">
    <p>${subject} to a different picture. Nothing was replaced.</p>
    <${Button} kind="small" does=${() => startResend(job, "keep", ids)}>Keep both<//>
    <${Button} kind="small" does=${replace}>Replace<//>
  </div>`;
}
