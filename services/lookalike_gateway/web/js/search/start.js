// The search view before there is a query.

import { get, within } from "../api.js";
import { collectionNamed } from "../collections.js";
import { fill, h } from "../dom.js";
import { chooser } from "../files.js";
import { plural } from "../format.js";
import { placeholders, tile } from "../gallery.js";
import { errorNotice } from "../notices.js";
import { href } from "../route.js";
import { PICTURE_TYPES, searchWithFiles } from "./query.js";

const SUGGESTIONS = 24;
const LOST = "An uploaded picture lasts only as long as its tab. Choose it again to go on.";

export function startPage({ collection, upload }, signal) {
  const suggestions = h("div", {}, placeholders());
  const suggest = (image) =>
    tile(image, { href: href({ view: "search", collection, id: image.id }) });
  const load = () =>
    get(within(collection, "images"), { query: { limit: SUGGESTIONS }, signal }).then(
      ({ items }) => fill(suggestions, h("ul.gallery.bare", {}, items.map(suggest))),
      (error) => fill(suggestions, errorNotice("The pictures did not load", error, load)),
    );
  load();
  const among = plural(collectionNamed(collection).images, "picture");
  const input = { accept: PICTURE_TYPES };
  return [
    h(
      "section.hero",
      {},
      h("h1", {}, "Search with a picture"),
      h("p", {}, `Find its copies, the same object, or anything like it, among ${among}.`),
      chooser("button.button.primary.large", "picture", "Choose a picture", input, searchWithFiles),
      upload ? h("p.problem", {}, LOST) : h("p.hint.pointer", {}, "or drop or paste one anywhere"),
    ),
    h(
      "div.section-head",
      {},
      h("h2", {}, "Or start from one of yours"),
      h("a.aside", { href: href({ view: "browse", collection }) }, "Browse all"),
    ),
    suggestions,
  ];
}
