// What the server holds. One loop asks it, and everything else on the page follows these signals.

import { getAll } from "./api.js";
import { route } from "./route.js";
import { batch, computed, signal } from "./ui.js";

const PAUSE_MILLISECONDS = { busy: 1000, idle: 3000, most: 20_000 };
// During an ingest every answer is soon out of date. Lists that followed at once would never rest.
const CALM_MILLISECONDS = 5000;

/** The collections that this key can see. */
export const collections = signal([]);
export const collectionNamed = (name) => collections.value.find((each) => each.name === name);

/** The route's collection, if it exists. */
export const collection = computed(() => collectionNamed(route.value.collection));

/** Changes when a collection's pictures, their fields or its model have. */
export const revisionOf = (name) => revisions.value[name];
export const revision = computed(() => revisionOf(route.value.collection));

/** Rises whenever the server is asked. It is for what has no revision, such as jobs. */
export const beat = signal(0);

/** Why the server could not be asked, while that lasts. */
export const outage = signal(null);

const revisions = signal({});
let [asked, heard, revisedAt] = [0, 0, 0];
let timer = null;

/** Ask now, and then again and again. Call it after changing anything. */
export async function refresh({ calmly = false } = {}) {
  const [number, began] = [++asked, Date.now()];
  clearTimeout(timer);
  try {
    const signal = AbortSignal.timeout(PAUSE_MILLISECONDS.most);
    const found = await getAll("v1/collections", { signal });
    if (number > heard) batch(() => accept(found, calmly));
    heard = Math.max(heard, number);
  } catch (error) {
    if (number === asked) outage.value = error;
  }
  if (number !== asked || outage.peek()?.status === 401) return;
  const { busy, idle, most } = PAUSE_MILLISECONDS;
  const usual = collection.peek()?.idle === false ? busy : idle;
  // A server that is slow to answer is asked less often.
  const pause = Math.min(Math.max(usual, 3 * (Date.now() - began)), most);
  timer = setTimeout(() => document.hidden || refresh({ calmly: true }), pause);
}

export function stopAsking() {
  asked++;
  clearTimeout(timer);
  timer = null;
}

function accept(found, calmly) {
  outage.value = null;
  beat.value++;
  assign(collections, found);
  const busy = collection.peek()?.idle === false;
  if (calmly && busy && Date.now() - revisedAt < CALM_MILLISECONDS) return;
  const latest = Object.fromEntries(found.map((each) => [each.name, each.revision]));
  if (assign(revisions, latest)) revisedAt = Date.now();
}

function assign(target, value) {
  const differs = JSON.stringify(target.peek()) !== JSON.stringify(value);
  if (differs) target.value = value;
  return differs;
}

addEventListener("visibilitychange", () => timer && !document.hidden && refresh());
