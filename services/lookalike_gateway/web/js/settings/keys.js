// Making and revoking API keys. A session cannot make one, so the admin key is asked for again.

import { useAnswer } from "../answers.js";
import { getAll, post } from "../api.js";
import { Button, Form, Select, copyText } from "../controls.js";
import { dotted, moment } from "../format.js";
import { confirmed } from "../notices.js";
import { route } from "../route.js";
import { pollCount, refresh, write } from "../server.js";
import { html, useRef, useState } from "../ui.js";
import { Rows, Section } from "./section.js";

const ROLES = { search: "Search", write: "Search and change", admin: "Administer" };
const DAYS = [
  ["", "Until revoked"],
  [7, "A week"],
  [90, "90 days"],
  [365, "A year"],
];
const DAY_MILLISECONDS = 86_400_000;

export function Keys() {
  const load = (signal) => getAll("v1/keys", { signal });
  const { value: keys, error } = useAnswer("keys", load, pollCount.value);
  const [[made, setMade], adminKey] = [useState(null), useRef()];
  const here = route.value.collection;

  async function make({ name, days, ...json }) {
    const key = adminKey.current.value.trim();
    adminKey.current.value = "";
    const expiry = days && new Date(Date.now() + days * DAY_MILLISECONDS);
    setMade(await post("v1/keys", { key, json: { ...json, name: name ?? "", expires_at: expiry } }));
    await refresh();
  }

  const scopes = [...(here ? [[here, `Only ${here}`]] : []), ["", "All collections"]];
  // The admin key's field has no name, so no way of submitting the form can put it in a URL.
  return html`<${Section} title="Keys" about="They let other people and programs in.">
    <${Rows} items=${keys} error=${error} row=${row} />
    ${
      keys?.some(({ id }) => id === made?.id) &&
      html`<div class="row secret" role="status">
        <p>Copy the key now. It is shown only this once. <code>${made.key}</code></p>
        <${Button} kind="small" does=${() => copyText(made.key, "Copied the key.")}>Copy<//>
      </div>`
    }
    <${Form} action="Make a key" does=${make}>
      <label class="field wide">What it is for <input name="name" required maxlength="128" /></label>
      ${choice("It may", "role", Object.entries(ROLES))} ${choice("In", "collection", scopes)}
      ${choice("It lasts", "days", DAYS)}
      <label class="field wide">
        The admin key, once more
        <input ref=${adminKey} type="password" required autocomplete="off" pattern="[ -~]+" />
      </label>
    <//>
  <//>`;
}

const choice = (label, name, options) =>
  html`<label class="field">${label} <${Select} name=${name} options=${options} /></label>`;

function row({ id, name, role, collections, filter, images, expires_at: ends, shared_by: shared }) {
  const title = name || id;
  async function revoke() {
    const text = "It stops working at once, with its sessions and shares. This cannot be undone.";
    if (await confirmed({ title: `Revoke ${title}?`, text, action: "Revoke" }))
      await write("DELETE", `v1/keys/${id}`);
  }
  return {
    title,
    hint: dotted(
      shared ? "A share" : ROLES[role],
      collections?.join(", ") ?? "all collections",
      (filter || images) && "only some pictures",
      ends && `until ${moment(ends)}`,
    ),
    actions: html`<${Button} symbol="trash" label="Revoke ${title}" does=${revoke} />`,
  };
}
