// What the server holds. One loop asks it, and everything else on the page follows these signals.

import { getAll, send } from "./api.js";
import { route } from "./route.js";
import { batch, computed, signal } from "./ui.js";

const PAUSE_MILLISECONDS = { busy: 1000, idle: 3000, most: 20_000 };
// During an ingest the revision changes at every poll. Lists are loaded again at most this often.
const REVISION_MILLISECONDS = 5000;

/** The collections that this key can see. */
export const collections = signal([]);
export const collectionNamed = (name) => collections.value.find((each) => each.name === name);

/** The route's collection, if it exists. */
export const collection = computed(() => collectionNamed(route.value.collection));

/** Changes when a collection's pictures, their fields or its model have. */
export const revisionOf = (name) => revisions.value[name];
export const revision = computed(() => revisionOf(route.value.collection));

/** Rises whenever the server is asked. It is for what has no revision, such as jobs. */
export const pollCount = signal(0);

/** Why the server could not be asked, while that lasts. */
export const outage = signal(null);

const revisions = signal({});
// Polls are numbered, so that a late answer cannot replace a newer one.
let [lastSent, lastAnswered, revisedAt] = [0, 0, 0];
let timer = null;

/** Poll now, and go on polling. Call it after changing anything. Only the timer's is `routine`. */
export async function refresh({ routine = false } = {}) {
  const [number, began] = [++lastSent, Date.now()];
  clearTimeout(timer);
  try {
    const signal = AbortSignal.timeout(PAUSE_MILLISECONDS.most);
    const found = await getAll("v1/collections", { signal });
    if (number > lastAnswered) batch(() => accept(found, routine));
    lastAnswered = Math.max(lastAnswered, number);
  } catch (error) {
    if (number === lastSent) outage.value = error;
  }
  if (number !== lastSent || outage.peek()?.status === 401) return;
  const { busy, idle, most } = PAUSE_MILLISECONDS;
  const usual = collection.peek()?.idle === false ? busy : idle;
  // A server that is slow to answer is asked less often.
  const pause = Math.min(Math.max(usual, 3 * (Date.now() - began)), most);
  timer = setTimeout(() => document.hidden || refresh({ routine: true }), pause);
}

/** Send a change, and poll. One that seems to have failed may have been made all the same. */
export const write = (method, path, options) =>
  send(path, { ...options, method }).finally(refresh);

export function stopAsking() {
  lastSent++;
  clearTimeout(timer);
  timer = null;
}

function accept(found, routine) {
  outage.value = null;
  pollCount.value++;
  setIfChanged(collections, found);
  const busy = collection.peek()?.idle === false;
  if (routine && busy && Date.now() - revisedAt < REVISION_MILLISECONDS) return;
  const latest = Object.fromEntries(found.map((each) => [each.name, each.revision]));
  if (setIfChanged(revisions, latest)) revisedAt = Date.now();
}

function setIfChanged(target, value) {
  const differs = JSON.stringify(target.peek()) !== JSON.stringify(value);
  if (differs) target.value = value;
  return differs;
}

addEventListener("visibilitychange", () => timer && !document.hidden && refresh());
