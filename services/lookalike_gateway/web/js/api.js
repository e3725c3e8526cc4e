// The HTTP API. The key travels only in the Authorization header, which no other site can set.
// Every path is relative to the page, so that the service can sit behind a proxy's path prefix.

import { remembered } from "./storage.js";

export const storedKey = remembered("key");

/** Fires `unauthorized` when the service refuses the stored key. */
export const keyEvents = new EventTarget();

class ApiError extends Error {
  constructor({ code, message }, status = 0) {
    super(message);
    Object.assign(this, { code, status });
  }

  /** Whether the same request may succeed later. */
  get temporary() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const UNREACHABLE = {
  code: "unreachable",
  message: "The service did not answer. Check that it is running, with `lookalike status`.",
};

/** A path under a collection. An id keeps its slashes. */
export function within(collection, ...parts) {
  const pieces = parts.flatMap((part) => part.split("/"));
  return `v1/collections/${[collection, ...pieces].map(encodeURIComponent).join("/")}`;
}

/** The path of a record's URL, whether or not the service knows of its prefix. */
export const pathOf = (url) => url.slice(url.indexOf("/v1/collections/") + 1);

/** Fields as pairs. A list becomes a repeated field, and null is left out. */
export function pairs(fields) {
  return Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, item]),
  );
}

export function form(fields) {
  const body = new FormData();
  for (const pair of pairs(fields)) body.append(...pair);
  return body;
}

export function fromBase64(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
}

export async function send(path, { query = {}, json, body, key, ...options } = {}) {
  const url = new URL(path, location.href);
  for (const pair of pairs(query)) url.searchParams.append(...pair);
  const sent = key ?? storedKey.get();
  const headers = { Authorization: `Bearer ${sent}` };
  if (json) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  const response = await fetch(url, { headers, body, ...options }).catch(unreachable);
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null), sent);
}

export const get = async (path, options) => (await send(path, options)).json().catch(unreachable);
export const post = (path, options) => get(path, { ...options, method: "POST" });

export const getBlob = async (path, options) =>
  (await send(path, options)).blob().catch(unreachable);

/** Every item of a paged list. */
export async function getAll(path, { query, ...options } = {}) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...options, query: { ...query, cursor, limit: 1000 } });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** Post a form, telling `onProgress` the share that has gone. `fetch` cannot report that. */
export function postWatched(path, body, { signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    const [abort, key] = [() => request.abort(), storedKey.get()];
    request.open("POST", path);
    request.setRequestHeader("Authorization", `Bearer ${key}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      if (request.status === 202) resolve(request.response);
      else reject(signal.aborted ? signal.reason : refusal(request.status, request.response, key));
    };
    signal.addEventListener("abort", abort);
    request.send(body);
  });
}

function unreachable() {
  throw new ApiError(UNREACHABLE);
}

function refusal(status, answer, key) {
  if (status === 401 && key === storedKey.get()) keyEvents.dispatchEvent(new Event("unauthorized"));
  const foreign = { code: "http_error", message: `The server answered with status ${status}.` };
  return new ApiError(answer?.error ?? (status ? foreign : UNREACHABLE), status);
}
