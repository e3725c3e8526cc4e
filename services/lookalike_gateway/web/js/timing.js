// Waiting, repeating, and dropping work that something newer has replaced.

/** Resolves after a while, or at once when `signal` aborts. */
export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", end);
  });
}

/** Run `step` until `signal` aborts. It returns the milliseconds to wait, or nothing to stop. */
export async function poll(signal, step) {
  while (!signal.aborted) {
    const milliseconds = await step();
    if (!milliseconds) return;
    do await pause(milliseconds, signal);
    while (document.hidden && !signal.aborted);
  }
}

/** A source of signals, each of which aborts the one before. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
