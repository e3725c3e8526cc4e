// Moving spares to the bin. The server does it, and refuses what differs from what was shown here.

import { getAll, post, within } from "../api.js";
import { asText, dimensions, dotted, fileSize, plural } from "../format.js";
import { runJob } from "../jobs.js";
import { Warning, confirmed, toast } from "../notices.js";
import { closeOpened, pathTo, route } from "../route.js";
import { refresh } from "../server.js";
import { html } from "../ui.js";
import { fileExtras, listed } from "./differences.js";

const ABOUT_BIN = "What is in the bin can be restored, from Browse.";
export const IN_PLACE = "A spare that lies in place stays, and passes on its label and fields.";
export const sizeOf = (image) => dotted(dimensions(image), fileSize(image.bytes));
export const uploaded = (images) => images.filter((image) => !image.location);

/** The confirmed duplicates of `kept`. The scan compared each picture only with the first. */
export function sparesOf({ images }, kept = images[0]) {
  const [first] = images;
  const confirmedWith = (image) => [kept, image].includes(first) || image.sha256 === kept.sha256;
  return images.filter((image) => image !== kept && confirmedWith(image));
}

/** Why the scan left this spare to the user, if it did. An id can be `constructor`. */
export const doubtOf = ({ doubts }, { id }) => Object.hasOwn(doubts, id) && doubts[id];

export async function keepOnly(group, kept) {
  const [{ collection }, spares] = [route.value, sparesOf(group, kept)];
  const shown = ({ id, sha256 }) => ({ id, sha256 });
  const json = { keep: shown(kept), remove: spares.map(shown) };
  const resolve = (more) =>
    post(within(collection, "duplicates", "resolve"), { json: { ...json, ...more } });
  try {
    const { removed, gains, conflicts } = await resolve({ dry_run: true });
    const gained = Object.entries(gains).map(([name, value]) => `${name}: ${asText(value)}`);
    if (!removed.length && !gained.length) return toast(`${IN_PLACE} Here, that changes nothing.`);
    const content = html`<${Conflicts} conflicts=${conflicts} />
      <p>
        You keep ${sizeOf(kept)}.
        ${gained.length > 0 && ` It gains what it lacks: ${gained.join(", ")}.`}
      </p>`;
    const doubted = uploaded(spares).filter((spare) => doubtOf(group, spare)).length;
    const warning = doubted > 0 && `The scan has doubts about ${plural(doubted, "spare")}.`;
    const lost = listed(new Set(uploaded(spares).flatMap((spare) => fileExtras(spare, kept))));
    const warnings = [lost && `Unlike this one, what goes to the bin has ${lost}.`, warning];
    if (!(await ask(`Keep ${kept.id}`, spares, warnings, content))) return;
    const done = await resolve({ conflicts });
    if (route.value.open) closeOpened();
    await runJob(done.job);
  } finally {
    await refresh();
  }
}

/** Takes every spare of this `scan` about which there is no doubt, as one job. */
export async function keepBest(scan) {
  const path = pathTo("duplicates");
  const groups = await getAll(path);
  const certainOf = (group) => sparesOf(group).filter((spare) => !doubtOf(group, spare));
  const spares = groups.flatMap(certainOf);
  if (!spares.length) return toast("Every spare is in doubt, and left for you to decide.");
  const doubted = groups.flatMap(({ doubts }) => Object.keys(doubts)).length;
  const disputed = groups.filter((group) => group.conflicts.length && certainOf(group).length);
  const warnings = [
    doubted > 0 && `${plural(doubted, "spare")} in doubt will stay, for you to decide.`,
    disputed.length > 0 &&
      `Labels or fields disagree in ${plural(disputed.length, "group")}. The best keeps its own.`,
  ];
  const content = html`<p>Each kept picture gains the labels and fields that it lacks.</p>`;
  if (await ask("Keep the best of each", spares, warnings, content))
    await runJob(post(`${path}/resolve-all`, { json: { scan } }));
}

function ask(keep, spares, warnings, content) {
  const names = uploaded(spares).map((spare) => dotted(spare.id, sizeOf(spare)));
  const shown = [...warnings, names.length < spares.length && IN_PLACE].filter(Boolean);
  const question = names.length
    ? { title: `${keep}, and move ${plural(names.length, "spare")} to the bin?`, text: ABOUT_BIN }
    : { title: `${keep}?`, text: "No picture leaves the collection.", action: "Keep" };
  content = [shown.map((text) => html`<${Warning} text=${text} />`), content];
  return confirmed({ action: "Move to the bin", ...question, names, content });
}

/** The spares' labels and fields that the kept picture does not get, since it has others. */
export function Conflicts({ conflicts }) {
  if (!conflicts.length) return null;
  const row = ({ field, kept, lost }) => {
    const values = Object.entries(lost).map(([id, value]) => `“${asText(value)}” of ${id}`);
    const text = `${field} stays “${asText(kept)}”. Not passed on: ${values.join(", ")}.`;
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
