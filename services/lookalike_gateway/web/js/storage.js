// What the browser remembers. Two services under different paths of one host are kept apart.

export function remembered(name) {
  const key = `lookalike.${name}${location.pathname.slice(0, -1)}`;
  return {
    key,
    get: () => localStorage.getItem(key),
    set: (text) => localStorage.setItem(key, text),
    forget: () => localStorage.removeItem(key),
  };
}
