// Folders that are indexed where they lie, and bringing the collection up to date with them.

import { useGet } from "../answers.js";
import { get, post, send, within } from "../api.js";
import { Button, Select } from "../controls.js";
import { dotted, duration, plural } from "../format.js";
import { isActive, showJob } from "../jobs.js";
import { aboutBin, confirmed, prose, toastError } from "../notices.js";
import { route } from "../route.js";
import { collection, pollCount, refresh } from "../server.js";
import { can, me } from "../session.js";
import { html, submitted, useLayoutEffect, useRef, useState } from "../ui.js";

const SCHEDULES = { "": "Sync only when asked", 3600: "Sync every hour", 86400: "Sync every day" };
const WAIT_SECONDS = 20;
const LOCATION_RULE = "A full path, which starts with a slash, or s3://bucket/prefix.";

const pathTo = (...parts) => within(route.value.collection, "sync", ...parts);

/** `register({location, name})` adds a folder. */
export function InPlace({ register }) {
  const { folders = [], every_seconds: every } =
    useGet(collection.value && pathTo(), {}, pollCount.value).value ?? {};
  const mayRegister = can("admin") && !me.value.collection;
  if (!folders.length && !mayRegister) return null;
  const schedules = { ...(every && { [every]: `Sync every ${duration(every)}` }), ...SCHEDULES };
  const options = Object.entries(schedules).sort(([a], [b]) => a - b);
  const row = (folder) =>
    html`<li key=${folder.name}>
      <span>
        <strong>${folder.location}</strong>
        <span class="hint">${dotted(folder.name, plural(folder.files, "file"))}</span>
      </span>
      ${mayRegister &&
      html`<${Button} symbol="trash" label="Remove ${folder.name}" does=${() => remove(folder)} />`}
    </li>`;
  return html`<section class="card in-place" aria-label="Folders in place">
    <h2>Folders in place</h2>
    <p class="muted">
      The service reads them where they lie, stores no copy, and never changes a file.
    </p>
    ${folders.length > 0 &&
    html`<ul>
        ${folders.map(row)}
      </ul>
      <div class="row">
        <${Button} symbol="sync" does=${sync}>Sync now<//>
        <${Button} does=${() => start({ dry_run: true })}>Check for changes<//>
        <${Select}
          aria-label="Schedule"
          options=${options}
          value=${`${every ?? ""}`}
          onChange=${(seconds) => schedule(seconds).catch(toastError)}
        />
      </div>`}
    ${mayRegister && html`<${Registration} register=${register} />`}
  </section>`;
}

function Registration({ register }) {
  const [[location, setLocation], [problem, setProblem]] = [useState(""), useState(null)];
  // A folder goes by its own name, so another is asked for only once that turns out to be taken.
  const [[name, setName], nameField] = [useState(null), useRef()];
  const asksName = name !== null;
  useLayoutEffect(() => nameField.current?.focus(), [asksName]);
  function locate(text) {
    setLocation(text);
    setName(null);
    setProblem(null);
  }
  async function submit() {
    setProblem(null);
    try {
      await register({ location: location.trim(), name: name?.trim() || null });
      locate("");
    } catch (error) {
      if (error.code !== "folder_name_taken") setProblem(error.message);
      else if (asksName) setProblem("That name is taken too.");
      else setName("");
    }
  }
  return html`<form onSubmit=${submitted(submit)}>
    <label class="field">
      A folder on the server, or in a bucket
      <input
        required
        pattern=" *(/|s3://).*"
        title=${LOCATION_RULE}
        placeholder="/mnt/photos or s3://bucket/prefix"
        value=${location}
        onInput=${(event) => locate(event.target.value)}
      />
    </label>
    ${asksName &&
    html`<label class="field">
      The collection has a folder of that name. Give this one another.
      <input
        ref=${nameField}
        required
        pattern=${"[^\\/]+"}
        title="A name with no slash. The ids of its pictures start with it."
        maxlength="200"
        value=${name}
        onInput=${(event) => setName(event.target.value)}
      />
    </label>`}
    <button class="button">Add in place</button>
    <p class="problem" role="alert">${problem && prose(problem)}</p>
  </form>`;
}

async function start(json, path = pathTo()) {
  const job = await post(path, { json });
  await showJob(job);
  return job;
}

/** A dry run comes first, and the sync makes only the changes that it found. */
async function sync() {
  const path = pathTo();
  let check = await start({ dry_run: true }, path);
  while (isActive(check))
    check = await get(`v1/jobs/${check.id}`, { query: { wait: WAIT_SECONDS } });
  if (!check.changes) throw new Error(check.error?.message ?? "The check was cancelled.");
  if (check.changes.deleted) {
    const { items } = await get(`v1/jobs/${check.id}/changes`, {
      query: { kind: "deleted", limit: 5 },
    });
    const title = `Move ${plural(check.changes.deleted, "picture")} to the bin?`;
    const text = `Their files are gone. Their labels and fields go with them. ${aboutBin()}`;
    if (!(await confirmed({ title, text, names: items.map(({ id }) => id), action: "Sync" })))
      return;
  }
  await start({ plan: check.id }, path);
}

async function schedule(seconds) {
  await send(pathTo(), { method: "PUT", json: { every_seconds: Number(seconds) || null } });
  await refresh();
}

async function remove({ name, location }) {
  const text = `Its pictures go to the bin, with their labels. No file is touched. ${aboutBin()}`;
  const question = { title: "Remove this folder?", names: [location], text, action: "Remove" };
  if (!(await confirmed(question))) return;
  const response = await send(pathTo("folders", name), { method: "DELETE" });
  await showJob(await response.json());
}
