// Buttons, and other small things that every view is built from.

import { icon } from "./icons.js";
import { prose, toast } from "./notices.js";
import { html, useRef, useState } from "./ui.js";

/**
 * A button that `does` something, once at a time, and shows its failure. With a `label` in place
 * of children, it is a `symbol` alone.
 */
export function Button({ does, symbol, label, kind = "", children, ...attributes }) {
  const [busy, setBusy] = useState(false);
  async function click() {
    if (busy) return;
    setBusy(true);
    try {
      await does();
    } catch (error) {
      toast(error.message);
    } finally {
      setBusy(false);
    }
  }
  const look = label ? "icon-button" : kind === "link" ? "" : "button";
  const named = label && { title: label, "aria-label": label };
  return html`<button
    type="button"
    class="${look} ${kind}"
    aria-busy=${busy}
    onClick=${click}
    ...${{ ...named, ...attributes }}
  >
    ${symbol && icon(symbol)}${children}
  </button>`;
}

/** The buttons Previous and Next. Both functions are given the step, which is -1 or 1. */
export function stepButtons(noun, canMove, move) {
  const button = (step) =>
    html`<${Button}
      symbol=${step < 0 ? "previous" : "next"}
      label="${step < 0 ? "Previous" : "Next"} ${noun}"
      aria-disabled=${!canMove(step)}
      does=${() => canMove(step) && move(step)}
    />`;
  return [button(-1), button(1)];
}

/** A button that opens the file chooser. `input` holds the attributes of its <input>. */
export function Chooser({ input, take, ...button }) {
  const field = useRef();
  function chosen() {
    const files = [...field.current.files];
    field.current.value = "";
    if (files.length)
      take(files.map((file) => ({ id: file.webkitRelativePath || file.name, file })));
  }
  return html`<${Button} ...${button} does=${() => field.current.click()} />
    <input ref=${field} type="file" hidden onChange=${chosen} ...${input} />`;
}

/** A menu of `options`, which are pairs of a value and its name. */
export function Select({ options, onChange, ...attributes }) {
  return html`<select onChange=${(event) => onChange?.(event.target.value)} ...${attributes}>
    ${options.map(([value, name]) => html`<option key=${value} value=${value}>${name}</option>`)}
  </select>`;
}

/** The same choice, as a row of buttons. */
export function Segmented({ options, value, onChange, label }) {
  const button = ([each, name]) =>
    html`<button type="button" aria-pressed=${each === value} onClick=${() => onChange(each)}>
      ${name}
    </button>`;
  return html`<div class="segmented" role="group" aria-label=${label}>${options.map(button)}</div>`;
}

/** A form that `does` something with its named fields, once at a time. An empty field is null. */
export function Form({ action, does, children }) {
  const [[busy, setBusy], [problem, setProblem]] = [useState(false), useState(null)];
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const fields = [...new FormData(event.target)].map(([name, text]) => [
      name,
      text.trim() || null,
    ]);
    setBusy(true);
    setProblem(null);
    try {
      await does(Object.fromEntries(fields));
      event.target.reset();
    } catch (error) {
      setProblem(error.message);
    }
    setBusy(false);
  }
  return html`<form onSubmit=${submit}>
    ${children}
    <button class="button" aria-busy=${busy}>${action}</button>
    <p class="problem" role="alert">${problem && prose(problem)}</p>
  </form>`;
}

/** A view's heading. Children are its controls. */
export function PageHead({ title, about, children }) {
  return html`<div class="row page-head">
    <div>
      <h1>${title}</h1>
      <p class="muted">${about}</p>
    </div>
    ${children}
  </div>`;
}

/** The button below a paged list that has more. */
export const moreButton = ({ more, showMore }, text = "Show more") =>
  more && html`<footer class="row"><${Button} does=${showMore}>${text}<//></footer>`;

/** The bar above a list. Each of its `panels`, `{name, symbol, Panel}`, has a button to open it. */
export function Toolbar({ panels, chips, children }) {
  const [open, setOpen] = useState(null);
  const button = ({ name, symbol }) => {
    const toggle = () => setOpen(open === name ? null : name);
    return html`<${Button}
      kind="small"
      symbol=${symbol}
      aria-expanded=${open === name}
      does=${toggle}
    >
      ${name}
    <//>`;
  };
  const { Panel } = panels.find(({ name }) => name === open) ?? {};
  return html`<div class="controls">
    <div class="row toolbar">
      ${panels.map(button)}
      <ul class="chips">
        ${chips}
      </ul>
      ${children}
    </div>
    ${Panel && html`<${Panel} />`}
  </div>`;
}

export function Chip({ symbol, text, remove }) {
  return html`<li class="chip">
    ${icon(symbol)}
    <span>${text}</span>
    <${Button} symbol="close" label="Remove: ${text}" does=${remove} />
  </li>`;
}

/** Pairs of a name and a value. Those with no value are left out. */
export function Facts({ rows }) {
  const row = ([name, value]) =>
    value &&
    html`<div>
      <dt>${name}</dt>
      <dd>${value}</dd>
    </div>`;
  return html`<dl class="facts">${rows.map(row)}</dl>`;
}

export async function copyText(text, done) {
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (!navigator.clipboard) return void prompt("Copy this:", text);
  await navigator.clipboard.writeText(text);
  toast(done);
}
