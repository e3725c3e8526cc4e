// The page's state lives in the URL's fragment, so that Back works and links can be shared.

const LISTS = ["like", "unlike"];

let listener = () => {};

/** The fragment's fields, as text. `like` and `unlike` are lists. */
export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const lists = LISTS.map((name) => [name, fields.getAll(name)]);
  return { view: "search", ...Object.fromEntries([...fields, ...lists]) };
}

export function href(route) {
  const fields = Object.entries(route).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, item]),
  );
  return `#${new URLSearchParams(fields)}`;
}

export function go(route, { replace = false } = {}) {
  if (replace || href(route) === location.hash) rewrite(route);
  else history.pushState(null, "", href(route));
  listener({ returning: false });
}

/** Go to the present route with some fields changed. Null removes one. */
export function change(fields, options) {
  go({ ...currentRoute(), ...fields }, options);
}

/** Correct the URL, with no new step in the history and nothing shown anew. */
export function rewrite(route) {
  history.replaceState(history.state, "", href(route));
}

/** `returning` tells Back and Forward from a fresh visit. */
export function onNavigation(handler) {
  listener = handler;
  addEventListener("popstate", () => listener({ returning: true }));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const opens = new URLSearchParams(link.hash.slice(1)).has("open");
    if (link.hash !== location.hash) history.pushState({ opens }, "", link.hash);
    listener({ returning: false });
  });
}

/** Leave an opened picture. Where opening it was a step in the history, that step is undone. */
export function closePicture() {
  if (history.state?.opens) history.back();
  else change({ open: null }, { replace: true });
}
