// Files coming in: chosen, pasted or dropped. Each becomes `{id, file}`, or `{id, error}`.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** A button that opens the file chooser. `input` holds the attributes of its <input>. */
export function chooser(selector, symbol, text, input, onFiles) {
  const onchange = () => {
    const files = [...field.files];
    field.value = "";
    if (files.length) onFiles(files.map(named));
  };
  const field = h("input", { ...input, type: "file", hidden: true, onchange });
  const button = h(selector, { type: "button", onclick: () => field.click() }, icon(symbol), text);
  return [button, field];
}

/** Take what is dropped or pasted anywhere. `target()` gives the `prompt`, and who will `take` it. */
export function acceptFiles(target) {
  const prompt = h("p");
  const veil = h("div.veil", { hidden: true }, h("div", {}, icon("add"), prompt));
  document.body.append(veil);
  const welcome = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    prompt.textContent = target().prompt;
    veil.hidden = false;
  };
  addEventListener("dragenter", welcome);
  addEventListener("dragover", welcome);
  addEventListener("dragleave", (event) => (veil.hidden ||= !event.relatedTarget));
  addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    const { take } = target();
    // The browser empties the transfer when this handler first waits.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const dropped = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    prompt.textContent = "Reading the folder…";
    const found = [];
    for (const [entry, file] of dropped) {
      if (entry?.isDirectory) await walk(entry, found);
      else found.push(named(file));
    }
    veil.hidden = true;
    take(found);
  });
  addEventListener("paste", (event) => {
    const files = [...event.clipboardData.files];
    if (!files.length) return;
    event.preventDefault();
    target().take(files.map(named));
  });
}

const named = (file) => ({ id: file.webkitRelativePath || file.name, file });

async function walk(entry, found) {
  const id = entry.fullPath.slice(1);
  try {
    if (entry.isFile) return found.push({ id, file: await new Promise(entry.file.bind(entry)) });
    const reader = entry.createReader();
    // A folder is read a hundred entries at a time.
    for (let batch; (batch = await new Promise(reader.readEntries.bind(reader))).length;) {
      await Promise.all(batch.map((child) => walk(child, found)));
    }
  } catch (error) {
    found.push({ id, error: { code: "unreadable", message: error.message } });
  }
}
