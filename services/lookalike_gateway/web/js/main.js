// Signs in, then shows the view that the URL names.
//
// A view is `{element, show(route, signal, arrival), take?(files)}`. `show` runs at every
// navigation, and its signal aborts at the next. Views are kept while their collection is the
// current one, so that Back finds a long list where it was left.

import { addView } from "./add/view.js";
import { refusals, storedKey } from "./api.js";
import { browseView } from "./browse/view.js";
import { collectionNamed, collections, listen, refreshCollections } from "./collections.js";
import { hideDetails } from "./details.js";
import { fill, h } from "./dom.js";
import { duplicatesView } from "./duplicates.js";
import { noCollection } from "./empty.js";
import { acceptFiles } from "./files.js";
import { capital, dotted } from "./format.js";
import { header, showHeader } from "./header.js";
import { errorNotice, toast } from "./notices.js";
import { currentRoute, onNavigation, rewrite } from "./route.js";
import { holdUpload, searchWithFiles } from "./search/query.js";
import { searchView } from "./search/view.js";
import { identify, me, signInWithCode } from "./session.js";
import { askForKey } from "./sign-in.js";
import { latestOnly, poll } from "./timing.js";

const VIEWS = { search: searchView, browse: browseView, add: addView, duplicates: duplicatesView };
const LAST_COLLECTION = "lookalike.collection";
const POLL_MILLISECONDS = { busy: 1500, idle: 10_000 };

const app = document.getElementById("app");
const main = h("main", { tabindex: -1 });
const nextNavigation = latestOnly();
let kept = { collection: null, views: {} };
let shown = null;

function navigate({ returning }) {
  const route = completed(currentRoute());
  const signal = nextNavigation();
  const exists = Boolean(collectionNamed(route.collection));
  if (exists) localStorage.setItem(LAST_COLLECTION, route.collection);
  if (kept.collection !== route.collection) kept = { collection: route.collection, views: {} };
  const view =
    exists || route.view === "add"
      ? (kept.views[route.view] ??= VIEWS[route.view](route.collection))
      : { element: noCollection(route.collection), show() {} };

  document.title = dotted(capital(route.view), route.collection, "Lookalike");
  showHeader(route);
  if (!route.open) hideDetails();
  const entering = view !== shown;
  if (entering) enter(view, returning);
  view.show(route, signal, { fresh: entering && !returning });
  listen("collections", signal, () => {
    const same = exists === Boolean(collectionNamed(route.collection));
    if (same && route.collection) showHeader(route);
    else navigate({ returning: false });
  });
  watchCollections(route.collection, signal);
}

function enter(view, returning) {
  if (shown) shown.scroll = scrollY;
  const hadFocus = main.contains(document.activeElement);
  fill(main, view.element);
  if (hadFocus) main.focus({ preventScroll: true });
  scrollTo(0, returning ? (view.scroll ?? 0) : 0);
  shown = view;
}

/** After an edit, the views that are out of sight show what is no longer so. */
function forgetHiddenViews() {
  kept.views = Object.fromEntries(Object.entries(kept.views).filter(([, view]) => view === shown));
}

function completed(route) {
  const usual = collectionNamed(localStorage.getItem(LAST_COLLECTION)) ?? collections[0];
  const collection = route.collection ?? usual?.name ?? me.collection;
  const whole = { ...route, view: Object.hasOwn(VIEWS, route.view) ? route.view : "search" };
  rewrite(Object.assign(whole, { collection }));
  return whole;
}

function watchCollections(name, signal) {
  let first = true;
  poll(signal, async () => {
    // Whatever is on screen reports its own failures; this only keeps the counts current.
    if (!first) await refreshCollections().catch(() => {});
    const busy = first || collectionNamed(name)?.idle === false;
    first = false;
    return POLL_MILLISECONDS[busy ? "busy" : "idle"];
  });
}

function dropTarget() {
  if (shown.take) return { prompt: "Drop to add these files", take: shown.take };
  return { prompt: "Drop a picture to search with it", take: searchWithFiles };
}

async function signIn() {
  const { "sign-in": code, ...route } = currentRoute();
  let problem = null;
  if (code) {
    rewrite(route);
    try {
      const picture = await signInWithCode(code);
      if (picture) rewrite({ ...route, upload: holdUpload(picture) });
    } catch (error) {
      problem = error.message;
    }
  }
  while (!me) {
    if (!storedKey.get()) problem = await askForKey(app, problem);
    await identify().catch((error) => {
      if (error.status !== 401) throw error;
      storedKey.forget();
      problem ??= "Your session has ended.";
    });
  }
  if (problem) toast(`${problem} You are still signed in.`);
}

function endSession() {
  nextNavigation();
  hideDetails();
  storedKey.forget();
  askForKey(app, "Your session has ended.").then(() => location.reload());
}

try {
  history.scrollRestoration = "manual";
  // A sign-in link that is pasted into an open tab changes only the fragment.
  addEventListener("hashchange", () => currentRoute()["sign-in"] && location.reload());
  await signIn();
  await refreshCollections();
  refusals.addEventListener("unauthorized", endSession, { once: true });
  fill(app, header, main);
  listen("edited", undefined, forgetHiddenViews);
  listen("deleted", undefined, forgetHiddenViews);
  acceptFiles(dropTarget);
  onNavigation(navigate);
  navigate({ returning: false });
} catch (error) {
  fill(
    app,
    h(
      "main",
      {},
      errorNotice("Lookalike is not ready", error, () => location.reload()),
    ),
  );
}
