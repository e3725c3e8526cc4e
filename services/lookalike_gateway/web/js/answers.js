// The server's answers, which are loaded again when they may have changed. They are kept for a
// while, so that Back shows a view at once, and then brings it up to date.

import { get } from "./api.js";
import { pollCount, revision } from "./server.js";
import { signal, useLayoutEffect, useMemo } from "./ui.js";

/** The errors of answers that are on screen, but could not be brought up to date. */
export const updateErrors = signal([]);

class Answer {
  state = signal({});
  users = 0;
  #wanted = null;
  #loaded = null;
  #running = null;

  /** A running load is not aborted for a newer version. Under steady change, none would finish. */
  want(wanted) {
    this.#wanted = wanted;
    if (!this.#running && wanted.version !== this.#loaded?.version) this.#load();
  }

  retry = () => this.#running || this.#load();

  release() {
    if (--this.users) return;
    this.#running?.abort();
    this.#running = null;
    if (this.state.peek().error) [this.state.value, this.#loaded] = [{}, null];
  }

  async #load() {
    const [wanted, { signal }] = [this.#wanted, (this.#running = new AbortController())];
    const before = this.state.peek().value;
    const state = await wanted.load(signal, before).then(
      (value) => ({ value }),
      (error) => ({ error, value: error.temporary ? before : undefined, failed: pollCount.peek() }),
    );
    if (signal.aborted) return;
    [this.#running, this.#loaded, this.state.value] = [null, wanted, state];
    this.want(this.#wanted);
  }
}

/**
 * Makes a hook that remembers `size` answers: `use(key, load, version)` gives the `value` or the
 * `error` of `load(signal, earlierValue)`, and `retry`. Neither is there at first, or with no key.
 * It loads again when `version` changes, and after a temporary error.
 */
export function answerCache(size) {
  const answers = new Map();

  function answerFor(key) {
    const answer = answers.get(key) ?? new Answer();
    answers.delete(key);
    answers.set(key, answer);
    if (answers.size > size) answers.delete(answers.keys().next().value);
    return answer;
  }

  return function use(key, load, version = revision.value) {
    const answer = useMemo(() => key && answerFor(key), [key]);
    const { value, error, failed } = answer ? answer.state.value : {};
    const due = error?.temporary && pollCount.value > failed && pollCount.value;
    useLayoutEffect(() => {
      if (!answer) return;
      answer.users++;
      return () => answer.release();
    }, [answer]);
    useLayoutEffect(() => void (answer && answer.want({ load, version })), [answer, version]);
    useLayoutEffect(() => void (due && answer.retry()), [due]);
    useLayoutEffect(() => (value && error ? report(error) : undefined), [value, error]);
    return { value, error, retry: answer?.retry };
  };
}

export const useAnswer = answerCache(100);

/** The answer to a GET. */
export function useGet(path, query = {}, version = undefined) {
  const key = path && JSON.stringify([path, query]);
  return useAnswer(key, (signal) => get(path, { query, signal }), version);
}

function report(error) {
  updateErrors.value = [...updateErrors.peek(), error];
  return () => void (updateErrors.value = updateErrors.peek().filter((each) => each !== error));
}
