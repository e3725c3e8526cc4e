// What to say where there are no pictures to show.

import { capital } from "./format.js";
import { icon } from "./icons.js";
import { Notice } from "./notices.js";
import { hrefIn, route } from "./route.js";
import { collection, collections } from "./server.js";
import { can } from "./session.js";
import { html } from "./ui.js";

const ASK = "This key can only search. Ask someone with a `write` key to add pictures.";

const addLink = (text) =>
  can("write") && html`<a class="button primary" href=${hrefIn("add")}>${icon("add")}${text}</a>`;

export function NoCollection() {
  const name = route.value.collection;
  if (name && collections.value.length) {
    const text = "It may have been deleted, or this key may not see it. Choose another above.";
    return html`<${Notice}
      symbol="alert"
      title="There is no collection named ${name}"
      text=${text}
    />`;
  }
  const text = can("write") ? "Add some pictures, and you can search them within seconds." : ASK;
  return html`<${Notice} symbol="picture" title="No pictures yet" text=${text}>
    ${addLink("Add pictures")}
  <//>`;
}

export function NoPictures() {
  const { idle, learning, error } = collection.value;
  if (error) {
    return html`<${Notice}
      symbol="alert"
      title="The model could not be learned"
      text=${error.message}
    />`;
  }
  if (!idle) {
    const stage = capital(learning ?? "reading the first pictures");
    const text = `${stage}. This page updates by itself.`;
    return html`<${Notice} symbol="wait" title="Nearly ready" text=${text}>
      ${addLink("Watch the job")}
    <//>`;
  }
  const text = can("write") ? "Add files, a folder or an archive to begin." : ASK;
  return html`<${Notice} symbol="picture" title="This collection is empty" text=${text}>
    ${addLink("Add pictures")}
  <//>`;
}
