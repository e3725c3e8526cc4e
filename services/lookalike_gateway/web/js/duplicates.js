// Scanning for copies, and reviewing each group of them.

import { get, post, within } from "./api.js";
import { collectionNamed, deleteImages, listen } from "./collections.js";
import { showDetails } from "./details.js";
import { fill, h } from "./dom.js";
import { noPictures } from "./empty.js";
import { dimensions, dotted, fileSize, moment, plural } from "./format.js";
import { pagedList } from "./gallery.js";
import { icon, iconButton } from "./icons.js";
import { cancelJob, isActive, progressText } from "./jobs.js";
import { attempt, errorNotice, notice } from "./notices.js";
import { thumbnail } from "./pictures.js";
import { change, href } from "./route.js";
import { can } from "./session.js";
import { latestOnly, poll } from "./timing.js";

const PAGE = 20;
const POLL_MILLISECONDS = 700;
const ABOUT = "The same picture, even if resized, recompressed, recoloured, turned or mirrored.";

export function duplicatesView(collection) {
  const path = within(collection, "duplicates");
  const [action, status, content] = [h("div.row"), h("div"), h("div")];
  const title = h("div", {}, h("h1", {}, "Duplicates"), h("p.muted", {}, ABOUT));
  const element = h("div.narrow", {}, h("div.page-head", {}, title, action), status, content);
  const nextList = latestOnly();
  const groups = new Map();
  let list = {};
  let job = null;

  const reload = () => change({}, { replace: true });
  const scan = attempt(() => post(path).then(reload));
  const scanButton = (selector, text) =>
    can("write") && h(selector, { onclick: scan }, icon("duplicates"), text);
  const [bar, stage] = [h("progress", { "aria-label": "Progress" }), h("p.muted")];
  const cancel = h("button.button.small", { onclick: attempt(() => cancelJob(job)) }, "Cancel");
  const running = h(
    "div.card.job",
    {},
    h("div.job-head", {}, h("h3", {}, "Scanning"), cancel),
    bar,
    stage,
  );

  async function show(route, signal, { fresh }) {
    if (fresh) list = {};
    listen("deleted", signal, forget);
    try {
      const { job: id } = await get(path, { query: { limit: 1 }, signal });
      if (!id) return fill(content, neverScanned());
      await poll(signal, () => showScan(id, signal));
      await list.started;
      const group = list.items?.find(({ images }) => images.some((i) => i.id === route.open));
      const image = group?.images.find((each) => each.id === route.open);
      if (image && !signal.aborted) showDetails(collection, image, group.images, signal);
    } catch (error) {
      if (signal.aborted) return;
      list = {};
      fill(content, errorNotice("The duplicates did not load", error, reload));
    }
  }

  async function showScan(id, signal) {
    // A search key may not read jobs, and a job's record expires before its findings do.
    const expired = (error) => (error.status === 404 ? null : Promise.reject(error));
    job = can("write") ? await get(`/v1/jobs/${id}`, { signal }).catch(expired) : null;
    if (job && isActive(job)) {
      list = {};
      bar.value = job.progress;
      stage.textContent = progressText(job);
      if (!running.parentNode) fill(status, running);
      fill(action);
      fill(content);
      return POLL_MILLISECONDS;
    }
    fill(action, scanButton("button.button", "Scan again"));
    fill(status, job && scanOutcome(job));
    if (list.scan === id) return null;
    const options = { limit: PAGE, signal: nextList(), render: groupCard, empty: noneFound };
    groups.clear();
    list = { ...pagedList(h("ul.groups"), path, options), scan: id };
    fill(content, list.element);
    return null;
  }

  function groupCard(group) {
    if (!groups.has(group)) groups.set(group, h("li.card.group"));
    const { images } = group;
    const spare = images.slice(1).reduce((sum, image) => sum + image.bytes, 0);
    const about = h("p.aside", {}, `${fileSize(spare)} to spare`);
    return fill(
      groups.get(group),
      h("div.section-head", {}, h("h2", {}, plural(images.length, "copy", "copies")), about),
      h(
        "ul.copies",
        {},
        images.map((image) => copy(collection, image, images)),
      ),
    );
  }

  function forget(id) {
    for (const [group, card] of groups) {
      if (!group.images.some((image) => image.id === id)) continue;
      group.images = group.images.filter((image) => image.id !== id);
      if (group.images.length > 1) groupCard(group);
      else {
        groups.delete(group);
        card.remove();
      }
    }
    if (groups.size) return;
    list = {};
    if (!document.querySelector("dialog.details[open]")) reload();
  }

  function neverScanned() {
    if (!collectionNamed(collection)?.images) return noPictures(collection);
    const text = can("write")
      ? "A scan compares every picture with the rest. It deletes nothing."
      : "Starting a scan needs a key with the role `write`.";
    const start = scanButton("button.button.primary", "Scan for duplicates");
    return notice("duplicates", "Not scanned yet", text, start);
  }

  return { element, show };
}

const noneFound = () => notice("check", "No duplicates", "None remain from the latest scan.");

function scanOutcome({ status, error, finished_at: finished }) {
  if (status === "succeeded") return h("p.hint.scanned", {}, `Scanned ${moment(finished)}`);
  const cause = status === "cancelled" ? "The scan was cancelled." : error?.message;
  return h("p.warning", {}, icon("alert"), `${cause ?? ""} Some copies may be missing here.`);
}

function copy(collection, image, images) {
  const others = images.filter((each) => each !== image).map((each) => each.id);
  const remove = (ids) => attempt(() => deleteImages(collection, ids));
  const largest = image === images[0] && h("span.badge.duplicate", {}, "Largest");
  const link = { href: href({ view: "duplicates", collection, open: image.id }) };
  return h(
    "li.copy",
    {},
    h("a.frame", link, thumbnail(image, image.id), largest),
    h("div.name", {}, image.id),
    h("div.muted", {}, dotted(dimensions(image), fileSize(image.bytes), image.format)),
    can("write") &&
      h(
        "div.row",
        {},
        h("button.button.small", { onclick: remove(others) }, "Keep only this"),
        iconButton("trash", `Delete ${image.id}`, remove([image.id])),
      ),
  );
}
