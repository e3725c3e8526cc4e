// The files of a job that were not indexed, and the choice to make where an id was taken.

import { get, getAll } from "../api.js";
import { fill, h } from "../dom.js";
import { capital, plural } from "../format.js";
import { attempt, confirmed, prose } from "../notices.js";
import { ARCHIVE } from "./upload.js";

const PAGE = 100;

export function itemList(job, status, open) {
  const [list, end] = [h("ul"), h("div")];
  const load = attempt(async () => {
    const query = { status, cursor, limit: PAGE };
    const page = await get(`/v1/jobs/${job.id}/items`, { query });
    list.append(...page.items.map(row));
    cursor = page.next_cursor;
    fill(end, cursor && h("button.link", { onclick: load }, "Show more"));
  });
  let cursor = null;
  const ontoggle = (event) => event.target.open && !list.children.length && load();
  const summary = h("summary", {}, plural(job.counts[status], `${status} file`));
  return h("details", { open, ontoggle }, summary, h("div.item-list", {}, list, end));
}

function row({ id, error }) {
  // The service's own words for this one suggest a flag of the command line.
  const taken = error?.code === "id_taken" && "A different picture already has this name.";
  const reason = taken || capital((error?.message ?? "").replace(`${id}: `, ""));
  return h("li", {}, h("span.item-id", {}, id), h("span.muted", {}, prose(reason)));
}

/** Empty, unless some of this upload's ids already belong to other pictures. */
export function conflicts(job, upload, resend) {
  const element = h("div.conflict");
  const failures = getAll(`/v1/jobs/${job.id}/items`, { query: { status: "failed" } });
  const isTaken = (item) => item.error?.code === "id_taken";
  attempt(async () => offer((await failures).filter(isTaken).map((item) => item.id)))();

  function offer(ids) {
    if (!ids.length || upload.settled) return;
    const taken = new Set(ids);
    const loose = upload.files.filter(({ id }) => taken.has(id.normalize("NFC")));
    const allLoose = loose.length >= taken.size;
    const archives = allLoose ? [] : upload.files.filter(({ id }) => ARCHIVE.test(id));
    const settle = (files, replace) => {
      upload.settled = true;
      fill(element);
      return resend(job.collection, files, { ...upload.options, replace });
    };
    const replace = async () => {
      const title = `Replace ${plural(ids.length, "stored picture")}?`;
      const text = "What is stored under each name is erased. This cannot be undone.";
      if (await confirmed({ title, text, names: ids, action: "Replace" })) {
        await settle([...loose, ...archives], true);
      }
    };
    const keepBoth = () => settle(loose.map(renumbered), false);
    const subject = plural(ids.length, "name already belongs", "names already belong");
    fill(
      element,
      h("p", {}, `${subject} to a different picture. Nothing was replaced.`),
      allLoose && h("button.button.small", { onclick: attempt(keepBoth) }, "Keep both"),
      h("button.button.small", { onclick: attempt(replace) }, "Replace"),
    );
  }

  return element;
}

/** `a.jpg` becomes `a (2).jpg`, and that becomes `a (3).jpg`. */
function renumbered({ id, file }) {
  const next = (_, number = 1, extension = "") => ` (${Number(number) + 1})${extension}`;
  return { id: id.replace(/(?: \((\d+)\))?(\.[^./]+)?$/, next), file };
}
