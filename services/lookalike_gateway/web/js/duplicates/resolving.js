// Deleting spares. The server does it in one step, and refuses if anything differs from what was
// shown here.

import { getAll, post, within } from "../api.js";
import { Button } from "../controls.js";
import { asText, count, fileSize, plural } from "../format.js";
import { Warning, confirmed, toast } from "../notices.js";
import { closeOpened, route } from "../route.js";
import { refresh } from "../server.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";

const GAINS = "Each kept picture gains the labels and fields that it lacks.";
const FOR_GOOD = "This erases what was uploaded, and cannot be undone.";

/** What can go if `kept` stays. The scan compared each picture with the first alone. */
export function sparesOf({ images }, kept) {
  const [first] = images;
  const confirmedWith = (image) => [kept, image].includes(first) || image.sha256 === kept.sha256;
  return images.filter((image) => image !== kept && !image.location && confirmedWith(image));
}

function resolve(collection, kept, spares, more) {
  const shown = ({ id, sha256 }) => ({ id, sha256 });
  const json = { keep: shown(kept), remove: spares.map(shown), ...more };
  return post(within(collection, "duplicates", "resolve"), { json });
}

export async function keepOnly(group, kept) {
  const [{ collection }, spares] = [route.value, sparesOf(group, kept)];
  try {
    const { removed, gains, conflicts } = await resolve(collection, kept, spares, {
      dry_run: true,
    });
    const gained = Object.entries(gains).map(([name, value]) => `${name}: ${asText(value)}`);
    const question = {
      title: `Keep ${kept.id}, and delete ${plural(removed.length, "spare")}?`,
      content: html`<${Conflicts} conflicts=${conflicts} /> ${gained.length > 0 &&
        html`<p>It gains what it lacks: ${gained.join(", ")}.</p>`}`,
    };
    if (!(await confirmed({ ...question, names: removed, text: FOR_GOOD, action: "Delete" })))
      return;
    const done = await resolve(collection, kept, spares, { conflicts });
    if (route.value.open) closeOpened();
    toast(`Deleted ${plural(done.removed.length, "picture")}.`);
  } finally {
    await refresh();
  }
}

/** The labels and fields that would be lost with the spares, since the kept picture has others. */
export function Conflicts({ conflicts }) {
  if (!conflicts.length) return null;
  const row = ({ field, kept, lost }) => {
    const values = Object.entries(lost).map(([id, value]) => `“${asText(value)}” of ${id}`);
    const text = `${field} stays “${asText(kept)}”. Lost: ${values.join(", ")}.`;
    return html`<li>${text}</li>`;
  };
  return html`<div class="conflicts">
    <${Warning} text="These pictures disagree.">
      <ul>
        ${conflicts.map(row)}
      </ul>
    <//>
  </div>`;
}

const isAboutGroup = ({ status, code }) => status === 409 && code !== "collection_changing";

/** Keeps the best of every group that has nothing to decide. */
export function ResolveAll() {
  const [progress, setProgress] = useState(null);
  const stopped = useRef(false);
  const stop = () => void (stopped.current = true);
  useLayoutEffect(() => stop, []);

  async function resolveAll() {
    const { collection } = route.value;
    const all = await getAll(within(collection, "duplicates"));
    const groups = all.filter(
      (group) => !group.conflicts.length && sparesOf(group, group.images[0]).length,
    );
    if (!(await askAboutAll(groups, all.filter((group) => group.conflicts.length).length))) return;
    let [done, deleted, changed] = [0, 0, 0];
    stopped.current = false;
    try {
      for (const group of groups) {
        if (stopped.current) break;
        setProgress(`${count(done++)} of ${plural(groups.length, "group")}`);
        const [kept] = group.images;
        await resolve(collection, kept, sparesOf(group, kept), { conflicts: [] }).then(
          ({ removed }) => (deleted += removed.length),
          (error) => (isAboutGroup(error) ? changed++ : Promise.reject(error)),
        );
      }
    } finally {
      setProgress(null);
      await refresh();
    }
    const left = changed ? ` ${plural(changed, "group")} had changed, and stayed.` : "";
    toast(`Deleted ${plural(deleted, "picture")}.${left}`);
  }

  return html`<${Button} symbol="check" does=${resolveAll}>
      ${progress ?? "Keep the best of each"}
    <//>
    ${progress && html`<${Button} does=${stop}>Stop<//>`}`;
}

function askAboutAll(groups, disputed) {
  const left = `${plural(disputed, "group")} with conflicting labels or fields will stay.`;
  if (!groups.length) return toast(disputed ? left : "None of these can be deleted from here.");
  const spares = groups.flatMap((group) => sparesOf(group, group.images[0]));
  const bytes = spares.reduce((sum, image) => sum + image.bytes, 0);
  return confirmed({
    title: `Delete ${plural(spares.length, "spare")} in ${plural(groups.length, "group")}?`,
    content: disputed > 0 && html`<${Warning} text=${left} />`,
    names: spares.map(({ id }) => id),
    text: `That frees ${fileSize(bytes)}. ${GAINS} ${FOR_GOOD}`,
    action: "Delete",
  });
}
