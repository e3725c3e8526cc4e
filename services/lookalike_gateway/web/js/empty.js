// What to say where there are no pictures to show.

import { collectionNamed, collections } from "./collections.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { icon } from "./icons.js";
import { notice } from "./notices.js";
import { href } from "./route.js";
import { can } from "./session.js";

const ASK = "This key can only search. Ask someone with a `write` key to add pictures.";

function addLink(collection, text) {
  const link = { href: href({ view: "add", collection }) };
  return can("write") && h("a.button.primary", link, icon("add"), text);
}

export function noCollection(name) {
  if (name && collections.length) {
    const text = "It may have been deleted, or this key may not see it. Choose another above.";
    return notice("alert", `There is no collection named ${name}`, text);
  }
  const text = "Add some pictures, and you can search them within seconds.";
  const add = addLink(name, "Add pictures");
  return notice("picture", "No pictures yet", can("write") ? text : ASK, add);
}

export function noPictures(name) {
  const { idle, learning, error } = collectionNamed(name) ?? { idle: true };
  if (error) return notice("alert", "The model could not be learned", error.message);
  if (!idle) {
    const text = `${capital(learning ?? "reading the first pictures")}. This page updates by itself.`;
    return notice("wait", "Nearly ready", text, addLink(name, "Watch the job"));
  }
  const text = can("write") ? "Add files, a folder or an archive to begin." : ASK;
  return notice("picture", "This collection is empty", text, addLink(name, "Add pictures"));
}
