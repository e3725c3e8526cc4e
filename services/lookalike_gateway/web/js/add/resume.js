// Going on from an earlier job: sending what it never got to, or what it refused because the name
// was taken. A tab that no longer holds the files asks for them again.

import { getAll, within } from "../api.js";
import { showJob } from "../jobs.js";
import { remembered } from "../storage.js";
import { signal } from "../ui.js";
import { Upload, isArchive, uploads } from "./upload.js";

const NOTES_KEPT = 100;

const stored = remembered("jobs");

/** By job: its `labels` option, and whether it was `resumed` or `settled`. */
export const notes = signal(JSON.parse(stored.get() ?? "{}"));

/** The resending whose files must be chosen again: `{job, kind, ids}`. */
export const awaited = signal(null);

function note(job, more) {
  const all = JSON.parse(stored.get() ?? "{}");
  const latest = Object.entries({ ...all, [job]: { ...all[job], ...more } }).slice(-NOTES_KEPT);
  notes.value = Object.fromEntries(latest);
  stored.set(JSON.stringify(notes.value));
}

export async function startUpload(order) {
  const upload = new Upload(order);
  await upload.start();
  note(upload.job, { labels: upload.labels });
  await showJob({ id: upload.job });
  return upload;
}

/** The ids that a job has been told of, or has been sent, and has done nothing with. */
export async function unfinishedIds({ id, status }) {
  const items = (query) => getAll(`v1/jobs/${id}/items`, { query });
  const unsent = await getAll(`v1/jobs/${id}/unsent`);
  const skipped = status === "cancelled" ? await items({ status: "skipped" }) : [];
  return [...unsent, ...skipped.filter(({ error }) => error?.code === "cancelled")].map(
    (item) => item.id,
  );
}

/** `kind` is `resume`, `replace` or `keep`, and `ids` are the files that it is for. */
export async function beginResending(job, kind, ids) {
  const upload = uploads.value.get(job.id);
  const askAgain = () => (awaited.value = { job, kind, ids });
  const expired = (error) => (error.code === "plan_not_found" ? askAgain() : Promise.reject(error));
  if (upload) await resend({ job, kind, ids }, upload).catch(expired);
  else askAgain();
}

/** Send those of the chosen `files` that the resending is for. */
export async function resend({ job, kind, ids }, { files, plan }) {
  const wanted = new Set(ids.map((id) => id.normalize("NFC")));
  const { only, replace } = await scopeOf(job, kind, [...wanted]);
  const isWanted = (id) => wanted.has(id) || wanted.has(only?.get(id));
  const named = files.filter(({ id }) => isWanted(id.normalize("NFC")));
  // The others lie in archives, which can only go whole.
  const hidden = named.length < wanted.size || (kind === "resume" && job.status === "cancelled");
  const chosen = [...new Set([...named, ...(hidden ? files.filter(isArchive) : [])])];
  if (!chosen.length) {
    const none = `None of these files is one of that job's, such as ${ids[0]}.`;
    throw new Error(ids.length ? none : "That job has nothing left to send.");
  }
  const { labels } = notes.value[job.id] ?? {};
  const order = { collection: job.collection, files: chosen, plan, only, labels, replace };
  // A job that was only left alone goes on. Another follows one that was cancelled or closed.
  const closed = (error) => (error.code === "job_closed" ? null : Promise.reject(error));
  const open = kind === "resume" && job.status !== "cancelled";
  if (!(open && (await startUpload({ ...order, job: job.id }).catch(closed)))) {
    await startUpload(order);
    note(job.id, { [kind === "resume" ? "resumed" : "settled"]: true });
  }
  awaited.value = null;
}

/** The `only` ids that a resending may take, and whether it may `replace` their pictures. */
async function scopeOf(job, kind, ids) {
  if (kind === "replace") return { only: new Map(ids.map((id) => [id, id])), replace: true };
  if (kind === "keep") return { only: await freeNames(job.collection, ids) };
  // After a reload it is not known what was confirmed, so taken names are asked about again.
  return uploads.value.get(job.id) ?? {};
}

/** `a.jpg` becomes the first of `a (2).jpg`, `a (3).jpg` and so on that no picture has. */
async function freeNames(collection, ids) {
  const [found, taken] = [new Map(), new Set(ids)];
  for (const name of ids) {
    const [, stem, extension = ""] = /^(.*?)(?: \(\d+\))?(\.[^./]+)?$/s.exec(name);
    const filter = JSON.stringify({ id: { prefix: `${stem} (` } });
    for (const { id } of await getAll(within(collection, "images"), { query: { filter } }))
      taken.add(id);
    let [id, number] = [null, 2];
    while (taken.has((id = `${stem} (${number})${extension}`))) number++;
    taken.add(id);
    found.set(name, id);
  }
  return found;
}
