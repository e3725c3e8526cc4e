// Sends any number of files as one job, a batch at a time.

import { postWatched, within } from "../api.js";
import { pause } from "../timing.js";

const BATCH = { files: 100, bytes: 32e6 };
const RETRY_SECONDS = [1, 2, 4, 8, 15, 30];
const MANIFEST = /^[^/]+\.(csv|tsv|jsonl|ndjson)$/i;
const RECORDING = /^(video|audio)\//;
export const ARCHIVE = /\.(zip|tar|tgz|gz|bz2|xz)$/i;

/** This tab's uploads, by the id of their job. */
export const uploads = new Map();

addEventListener("beforeunload", (event) => {
  if ([...uploads.values()].some((upload) => upload.sending)) event.preventDefault();
});

export class Upload {
  sending = false;
  sentFiles = 0;
  sentBytes = 0;
  error = null;
  #stopper = new AbortController();
  // A browser is not told where files come from, so each upload counts as a new place. The service
  // then refuses to put other bytes under an id that it has, until it is told to `replace` them.
  #source = `web-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;

  /** `files` are `{id, file}` or `{id, error}`. A loose table among them is a manifest. */
  constructor(collection, files, options) {
    Object.assign(this, { collection, options });
    this.manifests = files.filter(({ id, file }) => file && MANIFEST.test(id));
    this.files = files.filter((each) => !this.manifests.includes(each));
    this.bytes = this.files.reduce((sum, each) => sum + sizeOf(each), 0);
  }

  /** Open the job, and go on sending in the background. */
  async start() {
    // Manifests go first, so that a bad one is refused before any picture is sent.
    do {
      const form = this.#form(true);
      if (this.manifests.length) form.append("manifest", this.manifests.shift().file);
      this.job = (await this.#post(form, { retries: [] })).id;
    } while (this.manifests.length);
    uploads.set(this.job, this);
    this.resume();
  }

  /** Send what has not been sent. */
  async resume() {
    [this.sending, this.error] = [true, null];
    try {
      while (this.sentFiles < this.files.length) await this.#sendBatch(this.#nextBatch());
      await this.#post(this.#form(false));
    } catch (error) {
      if (!this.#stopper.signal.aborted) this.error = error;
    } finally {
      this.sending = false;
    }
  }

  stop() {
    this.#stopper.abort();
  }

  #nextBatch() {
    const next = this.files.slice(this.sentFiles, this.sentFiles + BATCH.files);
    let bytes = 0;
    return next.filter((each, i) => (bytes += sizeOf(each)) <= BATCH.bytes || i === 0);
  }

  async #sendBatch(batch) {
    const [form, declared, rows] = [this.#form(true), [], []];
    for (const { id, file, error } of await Promise.all(batch.map(checked))) {
      if (error) declared.push({ id, error });
      else if (RECORDING.test(file.type)) declared.push({ id, skipped: "video or sound file" });
      else {
        form.append("images", file, "picture");
        form.append("ids", id);
        const label = this.options.labelsFromFolders && id.split("/").at(-2);
        if (label && !ARCHIVE.test(id)) rows.push(JSON.stringify({ id, label }));
      }
    }
    form.append("declared", new Blob([JSON.stringify(declared)]), "declared.json");
    if (rows.length) form.append("manifest", new Blob([rows.join("\n")]), "labels.jsonl");
    const before = this.sentBytes;
    const bytes = batch.reduce((sum, each) => sum + sizeOf(each), 0);
    await this.#post(form, { onProgress: (share) => (this.sentBytes = before + share * bytes) });
    this.sentBytes = before + bytes;
    this.sentFiles += batch.length;
  }

  #form(more) {
    const form = new FormData();
    const fields = { more, source: this.#source, replace: Boolean(this.options.replace) };
    for (const [name, value] of Object.entries(fields)) form.append(name, value);
    if (this.job) form.append("job", this.job);
    return form;
  }

  /** A job has one item for each id, so a request can be repeated safely. */
  async #post(form, { onProgress, retries = RETRY_SECONDS } = {}) {
    const { signal } = this.#stopper;
    for (const seconds of [...retries, null]) {
      try {
        return await postWatched(within(this.collection, "images"), form, { signal, onProgress });
      } catch (error) {
        if (!seconds || !error.temporary) throw error;
        await pause(1000 * seconds, signal);
      }
    }
  }
}

const sizeOf = ({ file }) => (file && !RECORDING.test(file.type) ? file.size : 0);

/** One file that has been moved or locked since it was chosen would fail its whole batch. */
async function checked(each) {
  try {
    await each.file?.slice(0, 1).arrayBuffer();
    return each;
  } catch (error) {
    return { id: each.id, error: { code: "unreadable", message: error.message } };
  }
}
