// Sending some of an earlier job's files again: those that it never finished, or those that it
// refused because their names were taken. A tab that no longer holds them asks for them.

import { getAll, within } from "../api.js";
import { signal } from "../ui.js";
import { Upload, isArchive, uploads } from "./upload.js";

/** The resend that is waiting for the user to choose its files again: `{job, kind, ids}`. */
export const pendingResend = signal(null);

/** The ids that a job refused because other pictures have them. */
export async function takenIds({ id }, signal) {
  const failed = await getAll(`v1/jobs/${id}/items`, { query: { status: "failed" }, signal });
  return failed.filter(({ error }) => error?.code === "id_taken").map((item) => item.id);
}

/** The ids that never arrived. A cancelled job is over, so it hands on all that it did not add. */
export async function unfinishedIds({ id, status }) {
  const unsent = (await getAll(`v1/jobs/${id}/unsent`)).map((item) => item.id);
  if (status !== "cancelled") return unsent;
  const skipped = await getAll(`v1/jobs/${id}/items`, { query: { status: "skipped" } });
  const cancelled = skipped.filter(({ error }) => error?.code === "cancelled");
  return [...unsent, ...cancelled.map((item) => item.id), ...(await takenIds({ id }))];
}

/** Resend these `ids`, or ask for their files. `kind` is `resume`, `replace` or `keep` (both). */
export async function startResend(job, kind, ids) {
  const upload = uploads.value.get(job.id);
  const askForFiles = () => (pendingResend.value = { job, kind, ids });
  // The service keeps a catalogue's preview only for a while.
  const ifExpired = (error) =>
    error.code === "plan_not_found" ? askForFiles() : Promise.reject(error);
  if (upload) await resend({ job, kind, ids }, upload).catch(ifExpired);
  else askForFiles();
}

/** Send those of the `files` that have one of the `ids`. */
export async function resend({ job, kind, ids }, { files, plan }) {
  const wanted = new Set(ids.map((id) => id.normalize("NFC")));
  const { only, replace } = await optionsFor(job, kind, [...wanted]);
  const isWanted = (id) => wanted.has(id) || wanted.has(only?.get(id));
  const named = files.filter(({ id }) => isWanted(id.normalize("NFC")));
  // Any other id lies in an archive, and a cancel may have cut an archive short. Archives go whole.
  const needsArchives =
    named.length < wanted.size || (kind === "resume" && job.status === "cancelled");
  const chosen = [...new Set([...named, ...(needsArchives ? files.filter(isArchive) : [])])];
  if (!chosen.length) {
    const none = `None of these files is one of that job's, such as ${ids[0]}.`;
    throw new Error(ids.length ? none : "That job has nothing left to send.");
  }
  const { collection, labels_from_folders: labels } = job;
  const start = (joining) =>
    new Upload({ collection, files: chosen, plan, only, labels, replace, ...joining }).start();
  const anew = () => start({ continues: job.id });
  // An interrupted job takes the files itself, unless it has closed. All else needs a new job.
  const ifClosed = (error) => (error.code === "job_closed" ? anew() : Promise.reject(error));
  const interrupted = kind === "resume" && job.status !== "cancelled";
  await (interrupted ? start({ job: job.id }).catch(ifClosed) : anew());
  pendingResend.value = null;
}

/** The `only` and `replace` options of an `Upload`, for this kind of resend. */
async function optionsFor(job, kind, ids) {
  if (kind === "replace") return { only: new Map(ids.map((id) => [id, id])), replace: true };
  if (kind === "keep") return { only: await freeNames(job.collection, ids) };
  // A resume keeps the first upload's options. A reload loses them, so then nothing is replaced.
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
