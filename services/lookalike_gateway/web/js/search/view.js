// The search view.

import { useAnswer, useGet } from "../answers.js";
import { form, get, post, within } from "../api.js";
import { Button } from "../controls.js";
import { Details, Pane } from "../details.js";
import { NoPictures } from "../empty.js";
import { inPlainWords } from "../filter/conditions.js";
import { RemoveFilter, filterChips } from "../filter/form.js";
import { plural } from "../format.js";
import { Gallery, Placeholders } from "../gallery.js";
import { NoModel, lacksModel } from "../model.js";
import { Failure, loadFailure, toast } from "../notices.js";
import { searchHref } from "../parts.js";
import { BlobPicture, corners } from "../pictures.js";
import { change, correct, hrefIn, pathTo, route } from "../route.js";
import { collection } from "../server.js";
import { html, useRef } from "../ui.js";
import { SearchBar } from "./bar.js";
import { Options } from "./options.js";
import { NoPreview, QueryPanel, useQueryPreview } from "./panel.js";
import { exampleId, queryBox, queryPicture, ranksByMeaning } from "./query.js";
import { PAGE, Results, comparison } from "./results.js";

const SUGGESTIONS = 24;
const LOST = "An uploaded picture lasts only as long as its tab. Choose it again to go on.";

export function SearchView() {
  const { text, upload } = route.value;
  const [picture, { images }] = [queryPicture(), collection.value];
  if (!images) return html`<${NoPictures} />`;
  const lost = upload && !picture;
  const asked = !lost && (picture || text);
  return html`<div class="search ${asked ? "" : "starting"}">
    ${!asked &&
    html`<div class="hero">
      <h1>What are you looking for?</h1>
      <p>Search ${plural(images, "picture")} with words, with a picture, or with both.</p>
    </div>`}
    <${SearchBar} />
    ${lost && html`<p class="problem">${LOST}</p>`}
    ${asked ? html`<${Workspace} picture=${picture} />` : html`<${Suggestions} />`}
  </div>`;
}

/** Before there is a query: some of the collection's pictures, to start from. */
function Suggestions() {
  const { collection, filter } = route.value;
  const answer = useGet(within(collection, "images"), { filter, limit: SUGGESTIONS });
  const tile = (image) => ({ href: searchHref(image) });
  return html`<ul class="row chips">
      ${filterChips()}
    </ul>
    <div class="section-head">
      <h2>Or start from one of yours</h2>
      <a class="aside" href=${hrefIn("browse", { filter })}>Browse all</a>
    </div>
    ${answer.value
      ? html`<${Gallery} kind="bare" images=${answer.value.items} tile=${tile} />`
      : (loadFailure("The pictures", answer) ?? html`<${Placeholders} />`)}`;
}

function Workspace({ picture }) {
  const preview = useQueryPreview(picture);
  const search = useSearch(picture);
  const answer = search.value;
  const compare = (result) => ({
    ...comparison(result),
    query: picture && queryPane(preview, result.evidence?.query_outline ?? answer.object?.outline),
  });
  return html`<div class="workspace">
    ${picture &&
    html`<${QueryPanel}
      key=${picture.key[0]}
      picture=${picture}
      preview=${preview}
      object=${answer?.object}
    />`}
    <div>
      <${Options} />
      <div class="results" aria-busy=${search.busy}>
        ${answer && html`<${Results} answer=${answer} />`}
        ${!answer && (search.error ? html`<${Failed} ...${search} />` : html`<${Placeholders} />`)}
      </div>
    </div>
    ${route.value.open && html`<${Details} images=${answer?.results} compare=${compare} />`}
  </div>`;
}

/** The route's search. While a refinement is `busy`, the `value` is that of the search before. */
function useSearch(picture) {
  const { collection, text, mode, box, object, groups, filter, unlike, limit = PAGE } = route.value;
  const like = ranksByMeaning(mode) ? route.value.like : [];
  const fields = { text, mode, box, object, groups, filter, like, unlike, limit };
  async function load(signal) {
    const body = form({ ...picture?.fields, ...fields });
    try {
      return { ...(await post(within(collection, "search"), { body, signal })), asked: fields };
    } catch (error) {
      if (error.code === "image_not_found") await forgetDeleted([...like, ...unlike], signal);
      throw error;
    }
  }
  const answer = useAnswer(JSON.stringify([collection, picture?.key, fields]), load);
  const [last, subject] = [useRef({}), `${picture?.key}`];
  const busy = !answer.value && !answer.error;
  if (!busy) last.current = { subject, value: answer.value };
  return { ...answer, busy, value: last.current.subject === subject ? last.current.value : null };
}

/** Take out of the route those of the liked and unliked pictures that are no longer there. */
async function forgetDeleted(examples, signal) {
  const gone = [];
  for (const id of examples.map(exampleId)) {
    const missing = (error) => error.status === 404 && gone.push(id);
    await get(pathTo("images", id), { signal }).catch(missing);
  }
  if (!gone.length || signal.aborted) return;
  const left = (name) => route.value[name].filter((each) => !gone.includes(exampleId(each)));
  correct({ like: left("like"), unlike: left("unlike") });
  toast(`The search goes on without ${plural(gone.length, "missing picture")}.`);
}

function queryPane({ value: found, error, retry }, outline) {
  if (!found) return html`<figure><${NoPreview} error=${error} retry=${retry} /></figure>`;
  const box = queryBox();
  return html`<${Pane}
    size=${found}
    outlines=${[outline ?? (box && corners(box))].filter(Boolean)}
    caption="Your query"
  >
    <${BlobPicture} blob=${found.blob} alt="The query" data-sharp="true" />
  <//>`;
}

/** Offers to take back only the part of the search that was refused. */
function Failed({ error, retry }) {
  const { code, message, status } = error;
  const undo = (text, fields) => html`<${Button} does=${() => change(fields)}>${text}<//>`;
  if (lacksModel(error)) {
    const pictureAlone = queryPicture() && undo("Search without the words", { text: null });
    return html`<${NoModel} error=${error}>${pictureAlone}<//>`;
  }
  const ways = {
    invalid_filter: html`<${RemoveFilter} />`,
    invalid_box: undo("Use the whole picture", { box: null }),
  };
  const usual =
    route.value.mode && undo("Use the usual mode", { mode: null, object: null, groups: null });
  const mayPass = error.temporary || status >= 500 || code === "model_not_ready";
  const shown = { message: code === "invalid_filter" ? inPlainWords(message) : message };
  return html`<${Failure} title="This search did not work" error=${shown} retry=${mayPass && retry}>
    ${!mayPass && (ways[code] ?? usual)}
  <//>`;
}
