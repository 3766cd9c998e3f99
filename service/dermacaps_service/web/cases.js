// The images on the page and what the service said of each. They live in memory only.

import { Failure, predict } from "./api.js";
import { bandOf } from "./words.js";

export const MOST = 200; // each keeps up to a megabyte of pictures
const AT_ONCE = 2; // requests, so that one worklist does not fill the service's queue
// An image without a band is still to be judged by someone, so it comes before the low ones.
const ORDER = ["high", "intermediate", "unrated", "low", "waiting"];

export class Cases {
  all = [];
  #waiting = [];
  #running = 0;
  #added = 0;

  /** `changed(item)` is called whenever a case gains or loses its result. */
  constructor(changed) {
    this.changed = changed;
  }

  add(file, synthetic) {
    const item = { number: ++this.#added, file, synthetic, label: "", box: null };
    this.all.push(item);
    this.#waiting.push(item);
    this.#next();
    return item;
  }

  /** Assess a case again, before the others. Its last result goes at once. */
  reassess(item, box) {
    item.request?.abort();
    Object.assign(item, { box, answer: null, failure: null, opinions: null });
    this.#waiting = [item, ...this.#waiting.filter((other) => other !== item)];
    this.changed(item);
    this.#next();
  }

  remove(items) {
    for (const item of items) item.request?.abort();
    this.all = this.all.filter((item) => !items.includes(item));
    this.#waiting = this.#waiting.filter((item) => !items.includes(item));
  }

  get unfinished() {
    return this.all.filter((item) => !item.answer && !item.failure).length;
  }

  byRisk() {
    const rank = ({ answer, failure }) =>
      ORDER.indexOf(answer ? bandOf(answer) : failure ? "unrated" : "waiting");
    const probability = ({ answer }) => (answer?.risk ? answer.malignancy_probability : 0);
    return this.all.toSorted((a, b) => rank(a) - rank(b) || probability(b) - probability(a));
  }

  async #next() {
    if (this.#running >= AT_ONCE || !this.#waiting.length) return;
    const item = this.#waiting.shift();
    const { signal } = (item.request = new AbortController());
    this.#running++;
    const outcome = await ask(item, { explain: true }, signal);
    this.#running--;
    this.#next();
    if (signal.aborted) return;
    Object.assign(item, outcome, { date: new Date() });
    this.changed(item);
  }
}

/** `{answer, info}` or `{failure}`. Only the synthetic image is ever forced past a refusal. */
export function ask(item, query, signal) {
  const about = { force: item.synthetic, box: item.box?.join(",") };
  return predict(item.file, { ...about, ...query }, signal).catch((error) => ({
    failure: error instanceof Failure ? error : new Failure("unreachable", "Reload the page."),
  }));
}
