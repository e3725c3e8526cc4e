// Sends any number of files as one job, a batch at a time.

import { form, post, postWatched, within } from "../api.js";
import { showJob } from "../jobs.js";
import { refresh } from "../server.js";
import { remembered } from "../storage.js";
import { signal } from "../ui.js";

const BATCH = { files: 100, bytes: 32e6, named: 10_000 };
const RETRY_SECONDS = [1, 2, 4, 8, 15, 30];
const SILENCE_MS = 15_000;

// A browser is one source, so that labels follow files that come again under other names. It cannot
// tell two folders of one name apart, so it sends `keep_stored`, and asks before it replaces.
const source = remembered("source");
if (!source.get()) source.set(`web-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`);

export const isArchive = ({ id }) => /\.(zip|tar|tgz|gz|bz2|xz)$/i.test(id);

/** This tab's uploads, by the id of their job. */
export const uploads = signal(new Map());

/** Whether this tab was sending the job's files before it was reloaded. */
export const wasCutOff = ({ id }) => !uploads.value.has(id) && id in sessionStorage;

addEventListener("beforeunload", (event) => {
  if ([...uploads.value.values()].some((upload) => upload.sending.value)) event.preventDefault();
});

export class Upload {
  sending = signal(false);
  sentBytes = signal(0);
  /** Whether it is waiting to repeat a request. */
  stalled = signal(false);
  error = signal(null);
  #sent = { files: 0, bytes: 0 };
  #stopper = new AbortController();

  /**
   * `files` are `{id, file}` or `{id, error}`. A `plan` is a catalogue's preview, kept by the
   * service. `only` maps the only ids to take, loose or in archives, to the ids that they get.
   * A `job` is one that was left unfinished. Without it a new one begins, which `continues` another.
   */
  constructor({ collection, files, plan, only, labels, replace, job, continues }) {
    Object.assign(this, { collection, files, plan, only, labels, replace, job, continues });
    this.bytes = bytesOf(files);
  }

  /** Open the job, and go on sending in the background. */
  async start() {
    const { plan, continues } = this;
    this.job = (await this.#post({ plan, continues }, { retries: [] })).id;
    sessionStorage.setItem(this.job, "sent from here");
    // The job first learns of every file, so that it can name those that never come.
    for (let from = 0; from < this.files.length; from += BATCH.named) {
      const ids = this.files.slice(from, from + BATCH.named).map(({ id }) => id);
      await post(`v1/jobs/${this.job}/unsent`, { json: { ids } });
    }
    uploads.value = new Map(uploads.peek()).set(this.job, this);
    this.resume();
    await showJob({ id: this.job });
  }

  /** Send what has not been sent. */
  async resume() {
    [this.sending.value, this.error.value] = [true, null];
    try {
      while (this.#sent.files < this.files.length) await this.#sendBatch(this.#nextBatch());
      await this.#post({ more: false });
      await refresh();
    } catch (error) {
      if (!this.#stopper.signal.aborted) this.error.value = error;
    } finally {
      this.sending.value = false;
    }
  }

  stop() {
    this.#stopper.abort();
  }

  #nextBatch() {
    const next = this.files.slice(this.#sent.files, this.#sent.files + BATCH.files);
    let bytes = 0;
    return next.filter((each, i) => (bytes += bytesOf([each])) <= BATCH.bytes || i === 0);
  }

  async #sendBatch(batch) {
    const [before, bytes] = [this.#sent.bytes, bytesOf(batch)];
    let lastRequestAt = Date.now();
    const onProgress = (share) => {
      this.sentBytes.value = before + share * bytes;
      if (share === 1 || Date.now() < lastRequestAt + SILENCE_MS) return;
      // An empty request keeps the job open. Once closed, its catalogue would miss later files.
      lastRequestAt = Date.now();
      this.#post({}, { retries: [] }).catch(() => {});
    };
    try {
      await this.#post(partsOf(await Promise.all(batch.map(checkReadable))), { onProgress });
    } catch (error) {
      // One file that is over the service's limit fails alone.
      if (error.code !== "too_large" || batch.length > 1) throw error;
      const { code, message } = error;
      await this.#post(partsOf([{ id: batch[0].id, error: { code, message } }]));
    }
    onProgress(1);
    this.#sent = { files: this.#sent.files + batch.length, bytes: before + bytes };
  }

  /** A job has one item for each id, so a request can be repeated safely. */
  async #post(parts, { onProgress, retries = RETRY_SECONDS } = {}) {
    const { signal } = this.#stopper;
    const only = this.only && jsonFile(Object.fromEntries(this.only));
    const options = { source: source.get(), keep_stored: true, replace: this.replace, only };
    const { job, labels } = this;
    const body = form({ more: true, job, ...options, labels_from_folders: labels, ...parts });
    for (const seconds of [...retries, null]) {
      try {
        return await postWatched(within(this.collection, "images"), body, { signal, onProgress });
      } catch (error) {
        if (!seconds || !error.temporary) throw error;
        this.stalled.value = true;
        await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
        this.stalled.value = false;
      }
    }
  }
}

const isSound = (file) => file?.type.startsWith("audio/");
const bytesOf = (files) =>
  files.reduce((sum, { file }) => sum + (isSound(file) ? 0 : (file?.size ?? 0)), 0);

export const jsonFile = (value) => new File([JSON.stringify(value)], "list.json");

function partsOf(batch) {
  const { sent = [], declared = [] } = Object.groupBy(batch, ({ file, error }) =>
    error || isSound(file) ? "declared" : "sent",
  );
  return {
    images: sent.map(({ file }) => new File([file], "picture")),
    ids: sent.map(({ id }) => id),
    declared: jsonFile(
      declared.map(({ id, error }) => (error ? { id, error } : { id, skipped: "sound file" })),
    ),
  };
}

/** Marks a file that has been moved or locked since it was chosen. It would fail its batch. */
async function checkReadable(each) {
  try {
    await each.file?.slice(0, 1).arrayBuffer();
    return each;
  } catch (error) {
    return { id: each.id, error: { code: "unreadable", message: error.message } };
  }
}
