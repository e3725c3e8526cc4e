// The bin: what has left the collection, by the job that took it out.

import { useGet } from "../answers.js";
import { get, post } from "../api.js";
import { Button, moreButton } from "../controls.js";
import { count, dotted, fileName, fileSize, moment, plural } from "../format.js";
import { Placeholders } from "../gallery.js";
import { previewSync, runJob } from "../jobs.js";
import { useList } from "../lists.js";
import { Notice, confirmed, loadFailure, toast } from "../notices.js";
import { Picture } from "../pictures.js";
import { pathTo } from "../route.js";
import { pollCount, revision } from "../server.js";
import { can } from "../session.js";
import { html } from "../ui.js";

const PAGE = 60;
const REASONS = {
  requested: "Moved to the bin",
  deleted: "Gone from the folder",
  replaced: "Replaced by another picture",
  spare: "Removed as a duplicate",
  undone: "Added, and then undone",
};

/** The bin can change with no new revision, so this is read at every poll. */
export const useBinSize = () =>
  useGet(can("write") && pathTo("bin"), { limit: 1 }, pollCount.value).value?.total;

export function Bin({ size }) {
  const list = useList(pathTo("bin"), { limit: PAGE, version: `${revision.value} ${size}` });
  const inPlace = useGet(pathTo("sync")).value?.folders.length > 0;
  const { items, first } = list;
  if (!items) return loadFailure("The bin", list) ?? html`<${Placeholders} />`;
  const batches = Map.groupBy(items, ({ job, reason }) => job + reason);
  const about = "What you take out of the collection waits here, and can be restored.";
  return html`<div class="row bin-head">
      <div>
        <h2>Bin</h2>
        <p class="muted">
          ${dotted(plural(first.total, "picture"), first.bytes > 0 && fileSize(first.bytes))}
        </p>
      </div>
      ${inPlace && html`<${Button} symbol="sync" does=${readmit}>Add removed files again<//>`}
      ${items.length > 0 &&
      html`<${Button} kind="risky" does=${() => erase(first)}>Erase all for good…<//>`}
    </div>
    ${[...batches].map(([key, batch]) => html`<${Batch} key=${key} items=${batch} />`)}
    ${moreButton(list)}
    ${!items.length && html`<${Notice} symbol="trash" title="The bin is empty" text=${about} />`}`;
}

function Batch({ items }) {
  const [{ reason, left_at: left }] = items;
  return html`<section class="card binned">
    <div class="section-head">
      <h3>${REASONS[reason]} <span class="hint">${moment(left)}</span></h3>
      ${items.length > 1 &&
      html`<${Button} kind="link" does=${() => restore(items)}>Restore these ${items.length}<//>`}
    </div>
    <ul>
      ${items.map(picture)}
    </ul>
  </section>`;
}

function picture(item) {
  const { id, version, sha256, label, expires_at: end } = item;
  const url = `/${pathTo("bin", `${version}`, "thumbnail")}`;
  const until = end && new Date(end).toLocaleDateString(undefined, { dateStyle: "medium" });
  return html`<li key=${version}>
    <div class="frame"><${Picture} image=${{ sha256, thumbnail_url: url }} /></div>
    <div class="name" title=${id}>${fileName(id)}</div>
    <p class="hint">${label}</p>
    <p class="hint">${until && `Kept until ${until}`}</p>
    <${Button} kind="small" aria-label="Restore ${id}" does=${() => restore([item])}>Restore<//>
  </li>`;
}

const restore = (items) =>
  runJob(post(pathTo("bin", "restore"), { json: { versions: items.map((each) => each.version) } }));

/** What comes to the bin while the question is open stays there. */
async function erase({ total, items: [newest] }) {
  const title = `Erase ${plural(total, "picture")} for good?`;
  const text = "Their labels and fields go too, and there is no undo. No file in place is touched.";
  if (!(await confirmed({ title, text, action: "Erase for good" }))) return;
  await runJob(get(pathTo("bin"), { method: "DELETE", query: { through: newest.version } }));
}

/** Syncs leave out a file in place that was removed, even once the bin has nothing of it. */
async function readmit() {
  const [path, json] = [pathTo("sync"), { readmit: true, prune: false }];
  const { changes, ids, plan } = await previewSync(path, json, "new");
  if (!ids.length) return toast("No file of the folders is left out.");
  const others = changes.changed + changes.moved;
  const question = {
    title: `Add ${plural(ids.length, "file")}?`,
    names: ids,
    text: `These lie in the folders, and are not in the collection. ${
      others ? `This also updates ${count(others)} that have changed or moved.` : ""
    }`,
  };
  if (await confirmed({ ...question, action: "Add", kind: "primary" }))
    await runJob(post(path, { json: { ...json, plan } }));
}
