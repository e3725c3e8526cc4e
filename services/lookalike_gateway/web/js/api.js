// The HTTP API. The key travels only in the Authorization header, which no other site can set.

const KEY = "lookalike.key";

export const storedKey = {
  get: () => localStorage.getItem(KEY),
  set: (key) => localStorage.setItem(KEY, key),
  forget: () => localStorage.removeItem(KEY),
};

/** Hears `unauthorized` when the service refuses the stored key. */
export const refusals = new EventTarget();

export class ApiError extends Error {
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
  return `/v1/collections/${[collection, ...pieces].map(encodeURIComponent).join("/")}`;
}

export async function send(path, { method, query = {}, json, body, key, ...options } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const url = given.length ? `${path}?${new URLSearchParams(given)}` : path;
  const headers = { Authorization: `Bearer ${key ?? storedKey.get()}` };
  if (json) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  let response;
  try {
    response = await fetch(url, { method, headers, body, ...options });
  } catch (error) {
    throw options.signal?.aborted ? error : new ApiError(UNREACHABLE);
  }
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null));
}

export const get = async (path, options) => (await send(path, options)).json();
export const post = (path, options) => get(path, { ...options, method: "POST" });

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
export function postWatched(path, form, { signal, onProgress }) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    const abort = () => request.abort();
    request.open("POST", path);
    request.setRequestHeader("Authorization", `Bearer ${storedKey.get()}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    request.onloadend = () => {
      signal.removeEventListener("abort", abort);
      if (request.status === 202) resolve(request.response);
      else reject(signal.aborted ? signal.reason : refusal(request.status, request.response));
    };
    signal.addEventListener("abort", abort);
    request.send(form);
  });
}

function refusal(status, answer) {
  if (status === 401) refusals.dispatchEvent(new Event("unauthorized"));
  const foreign = { code: "http_error", message: `The server answered with status ${status}.` };
  return new ApiError(answer?.error ?? (status ? foreign : UNREACHABLE), status);
}
