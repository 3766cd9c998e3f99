// The cases on the page, and the queue that assesses them. They live in memory only.
//
// A case is one lesion: a `question` (see api.js), and then a `result` or a `failure`.

import { assess, isPassing } from "./api.js";
import { Failure } from "./connection.js";

export const MOST = 200; // each keeps up to a megabyte of pictures
const AT_ONCE = 2; // requests, so that one worklist does not fill the service's queue
// A case without a band needs a person as much as a high one does.
const ORDER = ["high", "unrated", "waiting", "intermediate", "low"];

export const riskOf = ({ result }) => result?.answer.risk ?? null;
export const isWaiting = ({ result, failure }) => !result && !failure;
export const nameOf = ({ label, question }) => label || question.files[0].name;

class Cases {
  all = [];
  open = null; // the case on show
  removals = []; // cases that can be brought back, the latest last
  #version = null; // of the model that answered last
  #running = 0;
  #added = 0;

  /** Called whenever anything about the cases has changed. */
  onchange() {}

  /** A new case. Without a result, it waits for its turn. */
  add(question, more = {}) {
    const item = { number: ++this.#added, question, label: "", ...more };
    this.all.push(item);
    this.#next();
    return item;
  }

  show(item) {
    this.open = item ?? null;
    this.onchange();
  }

  /** `{result}` or `{failure}`; or nothing, once the case is removed or asked about anew. */
  async ask(item, question) {
    this.#cancel(item);
    const { signal } = (item.request = new AbortController());
    const outcome = await assess(question, signal).then(
      (result) => ({ result }),
      (error) => ({
        failure: error instanceof Failure ? error : new Failure("unreachable", "Try again."),
      }),
    );
    if (signal.aborted) return null;
    item.request = null;
    this.#version = outcome.result?.answer.model.version ?? this.#version;
    return outcome;
  }

  /** Assess cases again. Their last results go at once. */
  reassess(items) {
    for (const item of items) {
      this.#cancel(item);
      item.result = item.failure = item.problem = null;
    }
    this.#next();
    this.onchange();
  }

  /** Take cases off the list. If one is on show, the next takes its place. */
  drop(items) {
    const at = this.byRisk().indexOf(this.open);
    items.forEach((item) => this.#cancel(item));
    this.all = this.all.filter((item) => !items.includes(item));
    this.show(items.includes(this.open) ? (this.byRisk()[at] ?? this.byRisk().at(-1)) : this.open);
  }

  remove(item) {
    this.removals.push(item);
    this.drop([item]);
  }

  undo() {
    const item = this.removals.pop();
    this.all.push(item);
    this.#next();
    this.show(item);
  }

  /** Those that are waiting, refused, failed or unrated. */
  get unassessed() {
    return this.all.filter((item) => !riskOf(item));
  }

  /** Those that the service failed on, and might answer if asked again. */
  get failed() {
    return this.all.filter(({ failure }) => failure && isPassing(failure));
  }

  /** Whether a model other than the latest gave a case's result. */
  isOutdated({ result }) {
    return !!result && result.answer.model.version !== this.#version;
  }

  byRisk() {
    const rank = (item) => ORDER.indexOf(isWaiting(item) ? "waiting" : (riskOf(item) ?? "unrated"));
    const probability = (item) => (riskOf(item) ? item.result.answer.malignancy_probability : 0);
    return this.all.toSorted(
      (a, b) => rank(a) - rank(b) || probability(b) - probability(a) || a.number - b.number,
    );
  }

  #cancel(item) {
    item.request?.abort();
    item.request = item.pending = null;
  }

  async #next() {
    const item = [this.open, ...this.all].find(
      (one) => this.all.includes(one) && isWaiting(one) && !one.request,
    );
    if (!item || this.#running >= AT_ONCE) return;
    this.#running++;
    const asking = this.ask(item, item.question);
    this.#next();
    Object.assign(item, await asking);
    this.#running--;
    this.#next();
    this.onchange();
  }
}

export const cases = new Cases();
