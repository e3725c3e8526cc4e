// The search view. Each of its parts is made again only when what it shows has changed.

import { post, within } from "../api.js";
import { collectionNamed, listen } from "../collections.js";
import { showDetails } from "../details.js";
import { fill, h } from "../dom.js";
import { noPictures } from "../empty.js";
import { placeholders } from "../gallery.js";
import { errorNotice } from "../notices.js";
import { queryForm } from "../pictures.js";
import { change, go, href } from "../route.js";
import { latestOnly } from "../timing.js";
import { controls } from "./controls.js";
import { queryPanel } from "./panel.js";
import { queryOf } from "./query.js";
import { PAGE, comparison, resultSections } from "./results.js";
import { startPage } from "./start.js";

export function searchView(collection) {
  const element = h("div.search");
  const results = h("div.results");
  const options = controls(collection);
  const [nextPicture, nextSearch] = [latestOnly(), latestOnly()];
  let picture = {};
  let search = {};

  async function show(route, signal, { fresh }) {
    const query = queryOf(route);
    const { images } = collectionNamed(collection);
    listen("deleted", signal, () => (search = {}));
    if (fresh || !images || !query) picture = {};
    if (!images) {
      listen("collections", signal, () => change({}, { replace: true }));
      return fill(element, noPictures(collection));
    }
    if (!query) return fill(element, startPage(route, signal));

    if (picture.key !== (query.file ?? query.id)) showPicture(query);
    options.show(route);
    const key = href({ ...route, open: null });
    if (search.key !== key) {
      picture.panel.select(route);
      search = { key, answer: run(route, query, nextSearch()) };
    }
    const [answer, preview] = await Promise.all([search.answer, picture.panel.preview]);
    if (signal.aborted || !answer) return;
    picture.panel.select(route, answer.object);
    const opened = answer.results.find((result) => result.id === route.open);
    if (!opened) return;
    const beside = comparison(route, answer, opened, preview);
    showDetails(collection, opened, answer.results, signal, beside);
  }

  function showPicture(query) {
    const panel = queryPanel(collection, query, nextPicture());
    [picture, search] = [{ key: query.file ?? query.id, panel }, {}];
    fill(results, placeholders());
    fill(element, h("div.workspace", {}, panel.element, h("div", {}, options.element, results)));
    scrollTo(0, 0);
  }

  /** Search, and show the outcome. Gives the answer, or null. */
  async function run(route, query, signal) {
    const { mode, box, object, groups, filter, like, unlike, limit = PAGE } = route;
    const body = queryForm(query, { mode, box, object, groups, filter, like, unlike, limit });
    results.ariaBusy = true;
    try {
      const answer = await post(within(collection, "search"), { body, signal });
      fill(results, resultSections(route, answer));
      options.suggest(answer.results);
      return answer;
    } catch (error) {
      if (!signal.aborted) fill(results, failure(error, route));
      return null;
    } finally {
      if (!signal.aborted) results.ariaBusy = false;
    }
  }

  function failure(error, { view, id, upload, mode, box, filter, like, unlike }) {
    const retry = () => {
      picture = {};
      change({}, { replace: true });
    };
    const refined = mode || box || filter || like.length + unlike.length > 0;
    const onclick = () => go({ view, collection, id, upload });
    const reset = refined && h("button.button", { onclick }, "Reset the options");
    const mayPass = error.temporary || error.status >= 500 || error.code === "model_not_ready";
    return errorNotice("This search did not work", error, mayPass && retry, !mayPass && reset);
  }

  return { element, show };
}
