// What all jobs have in common: being run, shown, cancelled and undone, and how they read.

import { get, getAll, post } from "./api.js";
import { capital, count, dotted, duration, percent, plural } from "./format.js";
import { dismiss, toast } from "./notices.js";
import { go } from "./route.js";
import { refresh, write } from "./server.js";
import { signal } from "./ui.js";

const WAIT_SECONDS = 1;

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** The job that this tab started last. It is `seen` once its card has been brought into sight. */
export const lastStarted = signal({});

export async function showJob(job) {
  lastStarted.value = job;
  await refresh();
}

export const cancelJob = (id) => write("POST", `v1/jobs/${id}/cancel`);

export function progressText({ stage, rate, seconds_left: left }) {
  const speed = rate && `${rate.toFixed(rate < 10 ? 1 : 0)} a second`;
  return dotted(capital(stage), speed, left && `about ${duration(left)} left`);
}

/**
 * Follow the job that a `request` starts, say what it did, and offer Undo. Gives the ended job.
 * The request gives a job, or only its id.
 */
export async function runJob(request) {
  try {
    const job = await followed(await request);
    const { skipped, failed } = job.counts;
    const actions = {
      Details: skipped + failed > 0 && (async () => go({ view: "add", collection: job.collection })),
      Undo: job.undoable && job.kind !== "undo" && (() => undoJob(job)),
    };
    const lasting = actions.Details || actions.Undo || job.status !== "succeeded";
    toast(await outcomeOf(job), lasting ? actions : undefined);
    return job;
  } finally {
    await refresh();
  }
}

export const undoJob = ({ id }) => runJob(post(`v1/jobs/${id}/undo`));

/** A sync's dry run: its `changes`, the `ids` of one `kind` of them, and the `plan` to make them. */
export async function previewSync(path, json, kind) {
  const check = await post(path, { json: { ...json, dry_run: true } });
  const { id, changes, error } = await followed(check);
  if (!changes) throw new Error(error?.message ?? "The check was cancelled.");
  const files = await getAll(`v1/jobs/${id}/changes`, { query: { kind } });
  return { changes, ids: files.map((file) => file.id), plan: id };
}

/** Gives the job once it has ended. It goes on while the service is away, so this does too. */
async function followed(started) {
  const id = started.id ?? started;
  let shown = null;
  for (;;) {
    const job = await get(`v1/jobs/${id}`, { query: { wait: WAIT_SECONDS } }).catch((error) => {
      if (!error.temporary) throw error;
    });
    if (job && !isActive(job)) {
      dismiss(shown);
      return job;
    }
    const text = job ? dotted(progressText(job), percent(job.progress)) : "Waiting for the service…";
    shown = toast(text, { Cancel: () => cancelJob(id) });
    if (!job) await new Promise((resolve) => setTimeout(resolve, 1000 * WAIT_SECONDS));
  }
}

async function outcomeOf({ id, kind, status, counts, binned, error }) {
  const pictures = (name) => plural(counts[name], "picture");
  const sentences = {
    deleted:
      kind === "deletion"
        ? `Erased ${pictures("deleted")} for good.`
        : `Moved ${pictures("deleted")} to the bin.`,
    indexed: `${["restore", "undo"].includes(kind) ? "Restored" : "Added"} ${pictures("indexed")}.`,
    updated: `${kind === "label" ? "Labelled" : "Updated"} ${pictures("updated")}.`,
    skipped: `Left ${count(counts.skipped)} alone.`,
    failed: `${count(counts.failed)} failed.`,
  };
  const said = Object.keys(sentences).filter((name) => counts[name]);
  const query = { status: counts.failed ? "failed" : "skipped", limit: 1 };
  const page = counts[query.status] && (await get(`v1/jobs/${id}/items`, { query }).catch(() => 0));
  const item = page?.items?.[0];
  const why = item?.error && `${item.id}: ${item.error.message.replace(`${item.id}: `, "")}`;
  const opening = status === "cancelled" ? "Cancelled." : kind === "undo" && !why && "Undone.";
  const others = binned - counts.deleted;
  const replaced = others > 0 && `${plural(others, "picture")} of the same name went to the bin.`;
  const all = [opening, ...said.map((name) => sentences[name]), replaced, why || error?.message];
  return all.filter(Boolean).join(" ") || "Nothing has changed.";
}
