// One job: its progress, its outcome, and what can be done about it.

import { post } from "../api.js";
import { refreshCollections } from "../collections.js";
import { fill, h } from "../dom.js";
import { count, dotted, fileSize, moment, plural } from "../format.js";
import { cancelJob, isActive, progressText } from "../jobs.js";
import { attempt, prose, toast } from "../notices.js";
import { change, href } from "../route.js";
import { conflicts, itemList } from "./items.js";
import { uploads } from "./upload.js";

const KINDS = {
  ingest: "Upload",
  import: "Import",
  deletion: "Deletion",
  retrain: "Retraining",
  duplicates: "Scan for duplicates",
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
const OUTCOMES = ["indexed", "updated", "unchanged", "deleted", "skipped", "failed", "queued"];

/** `resend(collection, files, options)` starts another upload. */
export function jobCard(first, resend) {
  const [head, text, actions] = [h("div.job-head"), h("div.job-text"), h("div.row")];
  const bar = h("progress", { "aria-label": "Progress" });
  const items = h("div.job-items");
  const element = h("li.card.job", {}, head, bar, text, items, actions);
  const upload = uploads.get(first.id);
  let [previous, itemsKey] = [null, null];

  const button = (label, action) => {
    const onclick = attempt(async () => {
      await action();
      change({}, { replace: true });
    });
    return h("button.button.small", { onclick }, label);
  };
  const cancel = button("Cancel", () => {
    upload?.stop();
    return cancelJob(first);
  });
  const retry = button("Retry the failed files", async () => {
    const job = await post(`/v1/jobs/${first.id}/retry`);
    if (!isActive(job)) toast("Trying again changed nothing. Fix the files and add them anew.");
  });
  const resume = button("Resume", () => void upload.resume());
  const next = first.kind === "duplicates" ? "duplicates" : "browse";
  const target = { href: href({ view: next, collection: first.collection }) };
  const look = h("a.button.small", target, next === "browse" ? "Browse" : "Review");

  function show(job) {
    // Drawing the same again would undo a selection of its text.
    if (!upload && JSON.stringify(job) === JSON.stringify(previous)) return;
    const { counts, kind } = job;
    const status = statusOf(job, upload);
    const active = isActive(job) || status === "sending";
    if (previous && isActive(previous) && !active) refreshCollections().catch(() => {});
    previous = job;
    const title = counts.total ? `${KINDS[kind]} of ${plural(total(job), "file")}` : KINDS[kind];
    const badge = h(`span.badge.${status}`, {}, STATUSES[status]);
    fill(head, h("h3", {}, title), badge, h("time.hint", {}, moment(job.created_at)));
    bar.hidden = !active;
    bar.value = upload?.sending ? (job.progress + 1) * sentShare() * 0.5 : overall(job);
    const error = upload?.error ?? (job.error?.code !== "all_files_failed" && job.error);
    fill(
      text,
      h("p", {}, dotted(OUTCOMES.map((name) => counts[name] && `${count(counts[name])} ${name}`))),
      active && h("p.muted", {}, upload?.sending ? sendingText() : progressText(job)),
      error && h("p.problem", {}, prose(error.message)),
    );
    showItems(job);
    const buttons = [
      status === "interrupted" && resume,
      active && cancel,
      !active && counts.failed > 0 && status !== "cancelled" && retry,
      !active && (counts.indexed > 0 || (next === "duplicates" && status === "succeeded")) && look,
    ].filter(Boolean);
    const same = buttons.length === actions.children.length && buttons.every((b) => b.parentNode);
    if (!same) fill(actions, buttons);
  }

  function showItems(job) {
    const { failed, skipped } = job.counts;
    const key = [failed, skipped, isActive(job)].join();
    if (key === itemsKey || (isActive(job) && items.querySelector("[open]"))) return;
    itemsKey = key;
    fill(
      items,
      upload && failed > 0 && !isActive(job) && conflicts(job, upload, resend),
      failed > 0 && itemList(job, "failed", Boolean(upload) && !isActive(job)),
      skipped > 0 && itemList(job, "skipped", false),
    );
  }

  const total = ({ counts }) => Math.max(counts.total, upload?.sending ? upload.files.length : 0);
  const sentShare = () => upload.sentBytes / (upload.bytes || 1);
  const sendingText = () => `${fileSize(upload.sentBytes)} of ${fileSize(upload.bytes)} sent`;
  // Of this tab's own uploads, sending is the first half of the bar.
  const overall = ({ progress }) => (upload ? (1 + progress) / 2 : progress);

  return { element, show };
}

/** The service ends a job that hears nothing for a while, even if this tab has more to send. */
function statusOf({ status }, upload) {
  if (status === "cancelled" || !upload) return status;
  if (upload.error) return "interrupted";
  return upload.sending ? "sending" : status;
}
