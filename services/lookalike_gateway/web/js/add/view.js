// Adding pictures, and watching the collection's jobs.

import { get } from "../api.js";
import { collectionNamed, collections, refreshCollections } from "../collections.js";
import { fill, h, submitted } from "../dom.js";
import { chooser } from "../files.js";
import { icon } from "../icons.js";
import { isActive } from "../jobs.js";
import { errorNotice, notice, prose, toast } from "../notices.js";
import { go } from "../route.js";
import { can, me } from "../session.js";
import { poll } from "../timing.js";
import { jobCard } from "./card.js";
import { Upload, uploads } from "./upload.js";

const JOBS_SHOWN = 20;
const POLL_MILLISECONDS = { busy: 600, idle: 4000 };
const NAME_RULE = "Letters, digits, dots, dashes and underscores. A new name makes a collection.";

export function addView(collection) {
  if (!can("write")) {
    const text = "Adding pictures needs a key with the role `write`. Sign out to use another.";
    return { element: notice("info", "This key can only search", text), show() {} };
  }
  const name = h("input", {
    value: collection ?? "pictures",
    required: true,
    readonly: Boolean(me.collection),
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,127}",
    title: NAME_RULE,
    list: "collection-names",
  });
  const names = h("datalist", { id: "collection-names" });
  const labels = h("input", { type: "checkbox" });
  const problem = h("p.problem", { role: "alert" });
  const [list, status] = [h("ul.jobs"), h("div")];
  const cards = new Map();
  let visit = null;

  async function start(target, files, options) {
    fill(problem);
    try {
      await new Upload(target, files, options).start();
      await refreshCollections();
      if (!visit.aborted) go({ view: "add", collection: target });
    } catch (error) {
      fill(problem, prose(error.message));
    }
  }

  function take(files) {
    if (!files.length) return toast("There are no files in that folder.");
    if (name.reportValidity()) start(name.value, files, { labelsFromFolders: labels.checked });
  }

  async function showJobs(signal) {
    try {
      const query = { collection, limit: JOBS_SHOWN };
      const jobs = collectionNamed(collection)
        ? (await get("/v1/jobs", { query, signal })).items
        : [];
      for (const job of jobs) {
        if (!cards.has(job.id)) cards.set(job.id, jobCard(job, start));
        cards.get(job.id).show(job);
      }
      const elements = jobs.map((job) => cards.get(job.id).element);
      if (elements.some((each, i) => each !== list.children[i])) {
        fill(list, elements);
        // On a phone the jobs lie below the form, where a new upload would go unseen.
        if (uploads.has(jobs[0].id)) elements[0].scrollIntoView({ block: "nearest" });
      }
      const none = "Nothing yet. Each upload appears here, with its progress and any failures.";
      fill(status, !jobs.length && h("p.card.blank", {}, none));
      const busy = jobs.some((job) => isActive(job) || uploads.get(job.id)?.sending);
      return POLL_MILLISECONDS[busy ? "busy" : "idle"];
    } catch (error) {
      if (!signal.aborted) fill(status, errorNotice("The jobs did not load", error));
      return POLL_MILLISECONDS.idle;
    }
  }

  const dropZone = h(
    "div.drop-zone",
    {},
    h("div.emblem", {}, icon("add")),
    h("h2", {}, "Drop files, a folder or an archive"),
    h("p.muted", {}, "JPEG, PNG, HEIC, TIFF, WebP and more, loose or in a zip or tar."),
    h(
      "div.row",
      {},
      chooser("button.button.primary", "picture", "Choose files", { multiple: true }, take),
      chooser("button.button", "folder", "Choose a folder", { webkitdirectory: true }, take),
    ),
  );
  const manifests = "To add metadata, drop a CSV or JSON Lines file with an `id` column too.";
  const form = h(
    "form.intake",
    { onsubmit: submitted(() => {}) },
    h("label.field", {}, "Collection", name, !me.collection && h("span.hint", {}, NAME_RULE)),
    names,
    h("label.check", {}, labels, "Label each picture with its folder's name"),
    dropZone,
    problem,
    h("p.hint", {}, prose(manifests)),
  );
  const about = h("p.muted", {}, "They can be searched as soon as they are indexed.");
  const head = h("div.page-head", {}, h("div", {}, h("h1", {}, "Add pictures"), about));
  const jobs = h("section", {}, h("div.section-head", {}, h("h2", {}, "Jobs")), status, list);

  function show(route, signal) {
    visit = signal;
    fill(
      names,
      collections.map((each) => h("option", { value: each.name })),
    );
    poll(signal, () => showJobs(signal));
  }

  return { element: h("div.narrow", {}, head, h("div.adding", {}, form, jobs)), show, take };
}
