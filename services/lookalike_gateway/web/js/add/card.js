// One job: its progress, what became of each file, and what can be done about it.

import { post } from "../api.js";
import { Button } from "../controls.js";
import { count, fileSize, moment, plural } from "../format.js";
import { cancelJob, isActive, lastStarted, progressText, undoJob } from "../jobs.js";
import { confirmed, prose, toast } from "../notices.js";
import { hrefIn } from "../route.js";
import { refresh } from "../server.js";
import { html, useLayoutEffect, useRef } from "../ui.js";
import { FileList, TakenNames, resendChoices } from "./items.js";
import { startResend, unfinishedIds } from "./resume.js";
import { uploads, wasCutOff } from "./upload.js";

const KINDS = {
  ingest: "Upload",
  import: "Import",
  sync: "Sync",
  bin: "Move to the bin",
  restore: "Restore",
  resolve: "Removal of duplicates",
  label: "Labelling",
  review: "Review",
  undo: "Undo",
  deletion: "Deletion",
  retrain: "Retraining",
  duplicates: "Scan",
  rebuild: "Rebuild",
};
const STATUSES = {
  sending: "Sending",
  interrupted: "Interrupted",
  queued: "Queued",
  running: "Running",
  succeeded: "Done",
  partial: "Partly done",
  failed: "Failed",
  cancelled: "Cancelled",
};
const OUTCOMES = ["indexed", "updated", "unchanged", "deleted", "skipped", "queued"];
const CHANGES = {
  new: "new",
  changed: "changed",
  moved: "moved",
  deleted: "gone from their folder",
  kept: "out of reach, and kept",
  removed: "removed earlier, and left out",
  failed: "would fail",
};

/** `ifTaken(ids, job)` gives the buttons that settle the names which other pictures have. */
export function JobCard({ job, ifTaken = job.kind === "ingest" && resendChoices }) {
  const { id, kind, counts, unsent, continued_by: continued } = job;
  const upload = uploads.value.get(id);
  const [status, card] = [statusOf(job, upload), useScrollToNew(id)];
  const sending = status === "sending";
  const active = sending || (isActive(job) && status !== "interrupted");
  const changes = changesOf(job);
  const total = counts.total + unsent;
  const error =
    status === "interrupted"
      ? upload?.error.value
      : job.error?.code !== "all_files_failed" && job.error;
  const listOf = (title, size, name, query, opened) =>
    size > 0 &&
    html`<${FileList}
      key=${title}
      title="${count(size)} ${title}"
      size=${size}
      path="v1/jobs/${id}/${name}"
      query=${query}
      opened=${opened}
    />`;
  const stopped = ["cancelled", "interrupted"].includes(status);
  const resumable = kind === "ingest" && !continued && stopped;
  const finished = !active && !stopped;
  const retriable = ["ingest", "import", "sync"].includes(kind) && finished;
  const endedHere = !active && (Boolean(upload) || lastStarted.value.id === id);
  const wordFor = (name) => (name === "deleted" && kind !== "deletion" ? "moved to the bin" : name);

  return html`<li ref=${card} class="card job">
    <div class="row job-head">
      <h3>
        ${job.dry_run ? "Check for changes" : KINDS[kind]}${
          total > 0 && ` of ${plural(total, "file")}`
        }
      </h3>
      <span class="badge ${status}">${STATUSES[status]}</span>
      <time class="hint">${moment(job.created_at)}</time>
    </div>
    ${active && html`<progress aria-label="Progress" value=${progressOf(job, upload)} />`}
    <div class="job-text">
      ${active && html`<p class="muted">${sending ? sentText(upload) : progressText(job)}</p>`}
      ${error && html`<p class="problem">${prose(error.message)}</p>`}
      ${continued && html`<p class="muted">A later job has gone on with it.</p>`}
      ${
        job.changes &&
        !Object.keys(CHANGES).some((name) => job.changes[name]) &&
        html`<p class="muted">Nothing has changed.</p>`
      }
    </div>
    <div class="job-items">
      ${ifTaken && finished && !continued && html`<${TakenNames} job=${job} choices=${ifTaken} />`}
      ${Object.entries(CHANGES).map(([name, title]) =>
        listOf(title, changes[name], "changes", { kind: name }),
      )}
      ${OUTCOMES.map((name) => listOf(wordFor(name), counts[name], "items", { status: name }))}
      ${listOf("read only in part", job.noted, "items", { status: "indexed" }, endedHere)}
      ${listOf("not sent", unsent, "unsent")}
      ${listOf("failed", counts.failed, "items", { status: "failed" }, endedHere)}
    </div>
    <div class="row">
      ${
        resumable &&
        html`<${Button} kind="small primary" does=${() => resume(job, upload)}>Resume<//>`
      }
      ${
        (isActive(job) || sending) &&
        html`<${Button} kind="small" does=${() => cancel(job, upload)}>Cancel<//>`
      }
      ${job.undoable && !active && html`<${Button} kind="small" does=${() => undo(job)}>Undo<//>`}
      ${
        retriable &&
        counts.failed > 0 &&
        html`<${Button} kind="small" does=${() => retry(job)}>Retry the failed files<//>`
      }
      ${
        !active &&
        counts.indexed > 0 &&
        html`<a class="button small" href=${hrefIn("browse")}>Browse</a>`
      }
    </div>
  </li>`;
}

/** Scrolls to the card of a job that this tab has just started, since it may be off the screen. */
function useScrollToNew(id) {
  const [card, due] = [useRef(), lastStarted.value.id === id && !lastStarted.value.seen];
  useLayoutEffect(() => {
    if (!due) return;
    card.current.scrollIntoView({ block: "nearest" });
    lastStarted.value = { ...lastStarted.value, seen: true };
  }, [due]);
  return card;
}

/** This tab's upload outranks the job's status: the service ends a job whose upload has stalled. */
function statusOf(job, upload) {
  if (job.status === "cancelled") return job.status;
  if (upload?.sending.value) return "sending";
  // Another browser may still be sending. But if this tab started the job, a reload has cut it off.
  const abandoned = job.unsent && (!isActive(job) || wasCutOff(job));
  return upload?.error.value || abandoned ? "interrupted" : job.status;
}

/** The changes that a sync found, without those that the card already lists as outcomes. */
function changesOf({ changes, counts, dry_run: dryRun }) {
  if (!changes || dryRun) return changes ?? {};
  return { ...changes, failed: 0, deleted: counts.deleted ? 0 : changes.deleted };
}

/** For this tab's own uploads, sending fills the first half of the bar. */
function progressOf({ progress, counts, unsent }, upload) {
  const share = upload?.bytes
    ? upload.sentBytes.value / upload.bytes
    : counts.total / (counts.total + unsent || 1);
  return share * (upload ? (1 + progress) / 2 : progress);
}

function sentText({ sentBytes, bytes, stalled }) {
  if (stalled.value) return "The service does not answer. Trying again…";
  return `${fileSize(sentBytes.value)} of ${fileSize(bytes)} sent`;
}

async function resume(job, upload) {
  if (upload?.error.value && job.status !== "cancelled") upload.resume();
  else await startResend(job, "resume", await unfinishedIds(job));
}

async function cancel(job, upload) {
  await cancelJob(job.id);
  upload?.stop();
}

async function undo(job) {
  const title = `Undo the adding of ${plural(job.counts.indexed, "picture")}?`;
  const text = "New ones go to the bin, and any that were moved or replaced are put back.";
  if (!job.counts.indexed || (await confirmed({ title, text, action: "Undo" }))) await undoJob(job);
}

async function retry({ id }) {
  const job = await post(`v1/jobs/${id}/retry`);
  if (!isActive(job)) toast("Trying again changed nothing. Fix the files and add them anew.");
  await refresh();
}
