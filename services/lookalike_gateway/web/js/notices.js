// Telling people things: empty states, errors, toasts, and questions before harm.

import { count } from "./format.js";
import { icon } from "./icons.js";
import { html, signal, submitted, useLayoutEffect, useRef, useState } from "./ui.js";

const TOAST_MILLISECONDS = 6000;
const NAMES = { first: 5, more: 1000 };

const message = signal(null);
const question = signal(null);
const dialogs = signal([]);

/** A message, with what it quotes in backticks set as code. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html`<code>${part}</code>` : part));
}

export function Notice({ symbol, title, text, role, children }) {
  return html`<div class="notice" role=${role}>
    <div class="emblem">${icon(symbol)}</div>
    <h2>${title}</h2>
    <p class="muted">${prose(text)}</p>
    <div class="row">${children}</div>
  </div>`;
}

export function Failure({ title, error, retry, children }) {
  return html`<${Notice} symbol="alert" role="alert" title=${title} text=${error.message}>
    ${retry && html`<button class="button" onClick=${retry}>Try again</button>`}${children}
  <//>`;
}

/** The notice that `what` did not load. Undefined if the answer has no error. */
export const loadFailure = (what, { error, retry }) =>
  error && html`<${Failure} title="${what} did not load" error=${error} retry=${retry} />`;

export function Warning({ symbol = "alert", text, children }) {
  return html`<div class="warning">
    ${icon(symbol)}
    <p>${prose(text)}</p>
    ${children}
  </div>`;
}

/** A message that passes. One with `actions`, which map names to functions, stays until closed. */
export function toast(text, actions) {
  return (message.value = { text, actions });
}

export const dismiss = (shown) => message.peek() === shown && act();

export const toastError = (error) => toast(error.message);

function act(action) {
  message.value = null;
  action?.().catch(toastError);
}

addEventListener("keydown", ({ key, ctrlKey, metaKey, shiftKey, repeat, target }) => {
  const undo = key === "z" && (ctrlKey || metaKey) && !shiftKey && message.peek()?.actions?.Undo;
  if (undo && !repeat && !target.matches("input:not([type=checkbox]), textarea")) act(undo);
});

/** It is drawn `within` the topmost dialog, since nothing outside that can be clicked. */
export function Toast({ within }) {
  const [shown, element] = [dialogs.value.at(-1) === within && message.value, useRef()];
  useLayoutEffect(() => {
    if (!shown) return;
    element.current.togglePopover(true);
    if (shown.actions) return;
    const timer = setTimeout(act, TOAST_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [shown]);
  const button = ([name, action]) =>
    action && html`<button type="button" onClick=${() => act(action)}>${name}</button>`;
  return (
    shown &&
    html`<div ref=${element} class="toast" role="status" popover="manual">
      <p>${prose(shown.text)}</p>
      ${shown.actions && [
        Object.entries(shown.actions).map(button),
        html`<button aria-label="Dismiss" onClick=${() => act()}>${icon("close")}</button>`,
      ]}
    </div>`
  );
}

/** A modal dialog, which is open for as long as it is drawn. */
export function Dialog({ close, children, ...attributes }) {
  const [element, pressedOutside] = [useRef(), useRef(false)];
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog.showModal();
    dialogs.value = [...dialogs.peek(), element];
    return () => {
      dialog.close();
      dialogs.value = dialogs.peek().filter((each) => each !== element);
    };
  }, []);
  // Only a click that began outside closes it. A drag that ends outside also counts as a click.
  function press({ clientX: x, clientY: y }) {
    const { left, top, right, bottom } = element.current.getBoundingClientRect();
    const within = left <= x && x <= right && top <= y && y <= bottom;
    pressedOutside.current = !within;
  }
  return html`<dialog
    ref=${element}
    onCancel=${submitted(close)}
    onPointerDown=${press}
    onClick=${({ target }) => target === element.current && pressedOutside.current && close()}
    ...${attributes}
  >
    ${children}
    <${Toast} within=${element} />
  </dialog>`;
}

/**
 * Ask before pictures leave or are erased: `title`, `text` and `action`, and perhaps `names`
 * to list, more `content`, a `phrase` that must be typed first, or the action's `kind`.
 */
export function confirmed(asked) {
  return new Promise((resolve) => (question.value = { ...asked, resolve }));
}

function answer(yes) {
  question.peek()?.resolve(yes);
  question.value = null;
}

// After Back, a yes would be given in another view, and perhaps in another collection.
addEventListener("popstate", () => answer(false));

export function Question() {
  return question.value && html`<${Asking} ...${question.value} />`;
}

function Asking({ title, text, action, kind = "danger", names = [], content, phrase }) {
  const [[typed, setTyped], [most, setMost]] = [useState(), useState(NAMES.first)];
  const rest = names.length - most;
  return html`<${Dialog}
    class="question"
    role="alertdialog"
    aria-label=${title}
    close=${() => answer(false)}
  >
    <form onSubmit=${submitted(() => answer(true))}>
      <h2>${title}</h2>
      ${content}
      ${names.length > 0 &&
      html`<ul class="names">
        ${names.slice(0, most).map((name) => html`<li>${name}</li>`)}
        ${rest > 0 &&
        html`<li key="more">
          <button type="button" class="link" onClick=${() => setMost(most + NAMES.more)}>
            And ${count(rest)} more
          </button>
        </li>`}
      </ul>`}
      <p class="muted">${prose(text)}</p>
      ${phrase &&
      html`<label class="field">
        Type its name to confirm
        <input onInput=${(event) => setTyped(event.target.value)} />
      </label>`}
      <div class="row end">
        <button class="button" type="button" onClick=${() => answer(false)}>Cancel</button>
        <button class="button ${kind}" disabled=${typed !== phrase}>${action}</button>
      </div>
    </form>
  <//>`;
}
