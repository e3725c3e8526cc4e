// Telling people things: empty states, errors, toasts, and questions before harm.

import { h, submitted } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 5000;
const NAMES_SHOWN = 5;

/** A message, with what it quotes in backticks set as code. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

export function notice(symbol, title, text, ...actions) {
  return h(
    "div.notice",
    {},
    h("div.emblem", {}, icon(symbol)),
    h("h2", {}, title),
    h("p.muted", {}, prose(text)),
    h("div.row", {}, actions),
  );
}

export function errorNotice(title, error, retry, ...actions) {
  const again = retry && h("button.button", { onclick: retry }, "Try again");
  const element = notice("alert", title, error.message, again, actions);
  element.setAttribute("role", "alert");
  return element;
}

export function toast(text) {
  document.querySelector(".toast")?.remove();
  const element = h("div.toast", { role: "status", popover: "manual" }, prose(text));
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** A button's handler that runs once at a time, and shows its failure. */
export function attempt(action) {
  let busy = false;
  return async (event) => {
    if (busy) return;
    busy = true;
    try {
      await action(event);
    } catch (error) {
      toast(error.message);
    } finally {
      busy = false;
    }
  };
}

/** Ask before something that cannot be undone. With `phrase`, that must be typed first. */
export function confirmed({ title, text, action, names = [], phrase }) {
  const { promise, resolve } = Promise.withResolvers();
  const proceed = h("button.button.danger", { disabled: Boolean(phrase) }, action);
  const oninput = (event) => (proceed.disabled = event.target.value !== phrase);
  const shown = names.slice(0, NAMES_SHOWN);
  if (names.length > shown.length) shown.push(`and ${count(names.length - shown.length)} more`);
  const cancel = h("button.button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h(
    "form",
    { onsubmit: submitted(() => dialog.close("yes")) },
    h("h2", {}, title),
    shown.length > 0 &&
      h(
        "ul.names",
        {},
        shown.map((name) => h("li", {}, name)),
      ),
    h("p.muted", {}, text),
    phrase && h("label.field", {}, "Type its name to confirm", h("input", { oninput })),
    h("div.row.end", {}, cancel, proceed),
  );
  const onclose = () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  };
  const dialog = h("dialog.question", { role: "alertdialog", "aria-label": title, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}
