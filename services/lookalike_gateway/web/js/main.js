// Signs in, then shows the view that the route names.
//
// A view is a function of two things: `route` (route.js), and what the server holds (server.js
// and answers.js). It keeps no copy of either, and is drawn again when one of them changes.

import { updateErrors } from "./answers.js";
import { keyEvents, storedKey } from "./api.js";
import { NoCollection } from "./empty.js";
import { DropTarget } from "./files.js";
import { keepFocus } from "./focus.js";
import { capital, dotted } from "./format.js";
import { Header } from "./header.js";
import { ModelProgress } from "./model.js";
import { Failure, Notice, Question, Toast, Warning, toast } from "./notices.js";
import { correct, route } from "./route.js";
import { holdUpload, searchWithFiles } from "./search/query.js";
import { collection, collectionNamed, collections, outage, refresh, stopAsking } from "./server.js";
import { SignIn, identify, me, signInWithCode } from "./session.js";
import { remembered } from "./storage.js";
import { effect, html, render } from "./ui.js";
import { VIEWS } from "./views.js";

const ENDED = "Your session has ended.";

const root = document.getElementById("app");
const lastCollection = remembered("collection");

function App() {
  const { view, collection: name } = route.value;
  const { View: Asked, offered, needsNoCollection } = VIEWS[view];
  const Shown = collection.value || needsNoCollection ? Asked : NoCollection;
  const View = offered?.() === false ? NotOffered : Shown;
  const trouble = outage.value ?? updateErrors.value[0];
  return html`<${Header} />
    <main>
      <div class="outage" role="status">
        ${
          trouble && html`<${Warning} text=${`This page may be out of date. ${trouble.message}`} />`
        }
      </div>
      <${ModelProgress} />
      <${View} key=${name} />
    </main>
    ${
      view !== "add" &&
      html`<${DropTarget} prompt="Drop a picture to search with it" take=${searchWithFiles} />`
    }
    <${Question} />
    <${Toast} />`;
}

function NotOffered() {
  const text = "It needs a key that may do more. Sign out to use another.";
  return html`<${Notice} symbol="info" title="This key cannot open that" text=${text} />`;
}

/** Fill in what the route leaves out. */
function completeRoute() {
  const { view, collection: name } = route.value;
  const usual = collectionNamed(lastCollection.get()) ?? collections.value[0];
  const chosen = name ?? usual?.name ?? me.value.collection ?? undefined;
  if (!Object.hasOwn(VIEWS, view)) correct({ view: "search" });
  else if (chosen !== name) correct({ collection: chosen });
  if (collection.value) lastCollection.set(name);
  document.title = dotted(capital(view), name, "Lookalike");
}

/** Use the route's sign-in code, if it has one. Gives what went wrong, if anything did. */
async function followLink() {
  const code = route.peek()["sign-in"];
  if (!code) return null;
  correct({ "sign-in": null });
  try {
    const picture = await signInWithCode(code);
    if (picture) correct({ upload: await holdUpload(picture) });
  } catch (error) {
    return error.message;
  }
}

function askForKey(reason) {
  stopAsking();
  storedKey.forget();
  render(html`<${SignIn} reason=${reason} />`, root);
}

async function start() {
  const problem = await followLink();
  if (!storedKey.get()) return askForKey(problem);
  keyEvents.addEventListener("unauthorized", () => askForKey((!me.value && problem) || ENDED));
  await identify();
  await refresh();
  if (outage.value) throw outage.value;
  effect(completeRoute);
  render(html`<${App} />`, root);
  if (problem) toast(`${problem} You are still signed in.`);
}

// A sign-in link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => route.peek()["sign-in"] && location.reload());
addEventListener("storage", ({ key, newValue }) => {
  if (key !== storedKey.key) return;
  // Another tab has signed out, or in.
  if (!newValue) askForKey(ENDED);
  else if (root.querySelector(".gate")) location.reload();
  else identify().catch(() => {});
});
keepFocus(root);
start().catch((error) => {
  if (error.status === 401) return;
  const failure = { title: "Lookalike is not ready", error, retry: () => location.reload() };
  render(html`<main><${Failure} ...${failure} /></main>`, root);
});
