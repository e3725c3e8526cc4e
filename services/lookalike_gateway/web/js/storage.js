// What the browser remembers. Two services under different paths of one host are kept apart.

export function remembered(name) {
  const key = `lookalike.${name}${location.pathname.slice(0, -1)}`;
  const holder = () => (sessionStorage.getItem(key) ? sessionStorage : localStorage);
  return {
    key,
    get: () => holder().getItem(key),
    set(text) {
      sessionStorage.removeItem(key);
      localStorage.setItem(key, text);
    },
    /** What the browser has already stays, for its other tabs. */
    setHere: (text) => (localStorage.getItem(key) ? sessionStorage : holder()).setItem(key, text),
    forget: () => holder().removeItem(key),
  };
}
