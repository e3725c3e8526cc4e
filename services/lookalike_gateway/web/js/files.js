// Files that are dropped or pasted. Each becomes `{id, file}`, or `{id, error}`.

import { icon } from "./icons.js";
import { html, useLayoutEffect, useRef, useState } from "./ui.js";

/** While it is drawn, it lets `take` have what is dropped or pasted anywhere on the page. */
export function DropTarget({ prompt, take }) {
  const [state, setState] = useState(null);
  const taker = useRef();
  taker.current = take;

  useLayoutEffect(() => {
    const listening = new AbortController();
    const onFiles = (kind, handler) => {
      const listener = (event) => {
        const transfer = event.dataTransfer ?? event.clipboardData;
        // Words that come with a picture are for the field that they are pasted into.
        const forField = wordsOf(event) && event.target.matches("input:not([type=search])");
        if (forField || !transfer.types.includes("Files")) return;
        event.preventDefault();
        handler(transfer, event);
      };
      addEventListener(kind, listener, { signal: listening.signal });
    };
    onFiles("dragenter", () => setState("over"));
    onFiles("dragover", () => setState("over"));
    onFiles("dragleave", (_, event) => event.relatedTarget || setState(null));
    onFiles("paste", ({ files }, event) => {
      const pasted = [...files].map((file) => ({ id: file.name, file }));
      taker.current(pasted, wordsOf(event));
    });
    onFiles("drop", async (transfer) => {
      setState("reading");
      const files = await dropped(transfer);
      setState(null);
      taker.current(files);
    });
    return () => listening.abort();
  }, []);

  const text = state === "reading" ? "Reading the folder…" : prompt;
  return (
    state &&
    html`<div class="veil">
      <div>
        ${icon("add")}
        <p>${text}</p>
      </div>
    </div>`
  );
}

/** The text of a paste. That of a copied file or web picture is only its name or its address. */
function wordsOf({ clipboardData: pasted }) {
  const text = pasted?.getData("text/plain").trim() ?? "";
  const isName = pasted?.files[0] && text.endsWith(pasted.files[0].name);
  return isName || /^\w+:\/\/\S*$/.test(text) ? "" : text;
}

async function dropped(transfer) {
  // The browser empties the transfer at the first wait.
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = [];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    if (entry?.isDirectory) await walk(entry, found);
    else found.push({ id: file.name, file });
  }
  return found;
}

async function walk(entry, found) {
  const id = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return found.push({ id, file: await new Promise(entry.file.bind(entry)) });
    const reader = entry.createReader();
    // A folder is read a hundred entries at a time.
    for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length; ) {
      await Promise.all(batch.map((child) => walk(child, found)));
    }
  } catch (error) {
    found.push({ id, error: { code: "unreadable", message: error.message } });
  }
}
