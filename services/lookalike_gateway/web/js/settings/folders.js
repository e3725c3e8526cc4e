// Folders that are indexed where they lie, and bringing the collection up to date with them.

import { JobCard } from "../add/card.js";
import { useGet } from "../answers.js";
import { get, post } from "../api.js";
import { Button, Form, Select } from "../controls.js";
import { dotted, duration, plural } from "../format.js";
import { previewSync, showJob } from "../jobs.js";
import { confirmed, toastError } from "../notices.js";
import { pathTo } from "../route.js";
import { collection, pollCount, write } from "../server.js";
import { isOwner } from "../session.js";
import { html, useLayoutEffect, useRef, useState } from "../ui.js";
import { Rows, Section } from "./section.js";

const SCHEDULES = { "": "Sync only when asked", 3600: "Sync every hour", 86400: "Sync every day" };
const LOCATION_RULE = "A full path, which starts with a slash, or s3://bucket/prefix.";

export function Folders() {
  const { name } = collection.value ?? {};
  const { value, error } = useGet(name && pathTo("sync"), {}, pollCount.value);
  const { folders = [], every_seconds: every } = value ?? {};
  const jobs = useGet(name && "v1/jobs", { collection: name, limit: 20 }, pollCount.value).value;
  const latest = jobs?.items.find(({ kind }) => kind === "sync");
  if (!folders.length && !isOwner()) return null;
  const schedules = { ...(every && { [every]: `Sync every ${duration(every)}` }), ...SCHEDULES };
  const options = Object.entries(schedules).sort(([a], [b]) => a - b);
  const row = (folder) => ({
    title: folder.location,
    hint: dotted(folder.name, plural(folder.files, "file")),
    actions:
      isOwner() &&
      html`<${Button} symbol="trash" label="Remove ${folder.name}" does=${() => remove(folder)} />`,
  });
  const ifTaken = (ids) =>
    isOwner() &&
    html`<${Button} kind="small" does=${() => takeOver(folders, ids)}>Use the files in place<//>`;
  const about = "The service reads them where they lie, stores no copy, and never changes a file.";
  return html`<${Section} title="Folders in place" about=${about}>
    <${Rows} items=${folders} error=${error} row=${row} />
    ${
      folders.length > 0 &&
      html`<div class="row">
        <${Button} symbol="sync" does=${sync}>Sync now<//>
        <${Button} does=${() => start({ dry_run: true })}>Check for changes<//>
        <${Select}
          aria-label="Schedule"
          options=${options}
          value=${`${every ?? ""}`}
          onChange=${(seconds) => schedule(seconds).catch(toastError)}
        />
      </div>`
    }
    ${
      latest &&
      html`<ul>
        <${JobCard} key=${latest.id} job=${latest} ifTaken=${ifTaken} />
      </ul>`
    }
    ${isOwner() && html`<${Registration} />`}
  <//>`;
}

function Registration() {
  // A folder goes by its own name, so another is asked for only once that turns out to be taken.
  const [[asksName, setAsksName], nameField] = [useState(false), useRef()];
  useLayoutEffect(() => nameField.current?.focus(), [asksName]);
  async function register({ location, name, labels }) {
    const json = { location, name, labels_from_folders: Boolean(labels) };
    await start(json, pathTo("sync/folders")).catch((error) => {
      if (error.code !== "folder_name_taken") throw error;
      setAsksName(true);
      throw new Error(`The collection has a folder of that name${name ? " too" : ""}.`);
    });
    setAsksName(false);
  }
  return html`<${Form} action="Add in place" does=${register}>
    <label class="field wide">
      A folder on the server, or in a bucket
      <input
        name="location"
        required
        pattern=" *(/|s3://).*"
        title=${LOCATION_RULE}
        placeholder="/mnt/photos or s3://bucket/prefix"
        onInput=${() => setAsksName(false)}
      />
    </label>
    ${
      asksName &&
      html`<label class="field wide">
        Another name for it, which its pictures' names will start with
        <input ref=${nameField} name="name" required pattern=${"[^\\/]+"} maxlength="200" />
      </label>`
    }
    <label class="check">
      <input type="checkbox" name="labels" />
      Label each picture with its folder's name
    </label>
  <//>`;
}

const start = (json, path = pathTo("sync")) => post(path, { json }).then(showJob);

/** A dry run comes first, and the user is asked about its changes of one `kind`. */
async function syncIfAgreed(path, json, { kind, title, ...question }) {
  const { ids, plan } = await previewSync(path, json, kind);
  const asked = { ...question, title: title(plural(ids.length, "picture")), names: ids };
  if (!ids.length || (await confirmed(asked))) await start({ ...json, plan }, path);
}

function sync() {
  const title = (pictures) => `Move ${pictures} to the bin?`;
  const text = "Their files are gone. Their labels and fields go with them.";
  return syncIfAgreed(pathTo("sync"), {}, { kind: "deleted", title, text, action: "Sync" });
}

/** Let the folders' files take the `ids` that other pictures have. */
async function takeOver(folders, ids) {
  const title = (pictures) => `Replace ${pictures}?`;
  const text = "These go to the bin. The files in place take over their names, labels and fields.";
  const path = pathTo("sync/folders");
  const question = { kind: "changed", title, text, action: "Replace" };
  for (const { name, location } of folders)
    if (ids.some((id) => id.startsWith(`${name}/`)))
      await syncIfAgreed(path, { name, location, replace: true }, question);
}

const schedule = (seconds) =>
  write("PUT", pathTo("sync"), { json: { every_seconds: Number(seconds) || null } });

async function remove({ name, location }) {
  const text = "Its pictures go to the bin, with their labels. No file is touched.";
  const question = { title: "Remove this folder?", names: [location], text, action: "Remove" };
  if (!(await confirmed(question))) return;
  await showJob(await get(pathTo("sync/folders", name), { method: "DELETE" }));
}
