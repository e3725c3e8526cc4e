// The libraries that draw the page. In an `html` template, a value only ever becomes text or an
// attribute, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
export { render } from "../vendor/preact.js";
export { batch, computed, effect, signal } from "../vendor/signals.js";

export const html = htm.bind(h);

/** A form's submit handler that keeps the browser from navigating. */
export function submitted(handler) {
  return (event) => {
    event.preventDefault();
    handler();
  };
}
