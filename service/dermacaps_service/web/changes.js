// What a clinician changes about a case that has a result. The result stays until the new one has
// come, so a change that the service refuses loses nothing: the case gets a `problem` to show.

import { MOST, cases } from "./cases.js";

const MOST_VIEWS = 8; // as `/lesion` takes
const NO_SCALE = { scale: "", unit: "", mm_per_pixel: "" };

/** The question, with any revision that is still under way. */
export const wanted = (item) => (item.pending?.part === "details" ? item.pending : item).question;

/** An entered scale is that of the first picture. Another may have been taken from closer. */
const about = (question, files) => ({
  ...question,
  ...(files[0] === question.files[0] ? {} : NO_SCALE),
  files,
});

/** `part` is where the page shows it: "details" or "box". */
export function refuse(item, part, message) {
  item.problem = { part, failure: { message } };
  cases.onchange();
}

/** The result of the `pending` change's question, or nothing. */
async function attempt(item, pending) {
  const asking = cases.ask(item, pending.question);
  Object.assign(item, { problem: null, pending: { ...pending, asking } });
  cases.onchange();
  const outcome = await asking;
  if (!outcome) return null;
  const { result, failure } = outcome;
  Object.assign(item, { pending: null, problem: failure && { part: pending.part, failure } });
  if (failure) cases.onchange();
  return result;
}

/**
 * Assess a case with other details or pictures. Only if that succeeds do the `absorbed` cases leave
 * the list, and the `released` questions become cases.
 */
export async function revise(item, changes, { absorbed = [], released = [] } = {}) {
  const pending = {
    part: "details",
    question: { ...wanted(item), ...changes },
    absorbed: [...(item.pending?.absorbed ?? []), ...absorbed],
    released: [...(item.pending?.released ?? []), ...released],
  };
  const result = await attempt(item, pending);
  if (!result) return;
  const labels = new Set([item, ...pending.absorbed].map(({ label }) => label).filter(Boolean));
  Object.assign(item, { question: pending.question, result, label: [...labels].join(", ") });
  for (const question of pending.released) cases.add(question);
  cases.drop(pending.absorbed);
}

/** Add views from files, or from other cases, whose age and site fill in what this one lacks. */
export function addViews(item, more, absorbed) {
  const questions = [wanted(item), ...absorbed.map(wanted)];
  const files = [...new Set([...questions.flatMap((question) => question.files), ...more])];
  if (files.length > MOST_VIEWS)
    return refuse(item, "details", `A lesion takes ${MOST_VIEWS} views at most.`);
  const first = (name) => questions.find((question) => question[name])?.[name];
  return revise(item, { files, age: first("age"), site: first("site") }, { absorbed });
}

export function addEarlier(item, files, absorbed) {
  return revise(item, { earlier: files[0] ?? absorbed[0].question.files[0] }, { absorbed });
}

/** Make a view, or the earlier visit, a case of its own. */
export function separate(item, file) {
  const question = wanted(item);
  const released = [{ ...about(question, [file]), earlier: null }];
  const rest = question.files.filter((other) => other !== file);
  if (file === question.earlier) revise(item, { earlier: null }, { released });
  else if (rest.length && question.files.includes(file))
    revise(item, about(question, rest), { released });
}

/** Open the lesion in a box as a case of its own, so that it never hides the picture's result. */
export async function openBox(item, file, box) {
  const known = cases.all.find(({ question: q }) => q.files[0] === file && `${q.box}` === `${box}`);
  if (known) return cases.show(known);
  if (cases.all.length >= MOST)
    return refuse(item, "box", `The worklist holds ${MOST} cases at most.`);
  if (item.pending?.part === "details") await settled(item);
  if (!cases.all.includes(item) || !item.result) return;
  const question = { ...about(item.question, [file]), earlier: null, box };
  const result = await attempt(item, { part: "box", question });
  if (!result) return;
  const added = cases.add(question, { result, source: item.number });
  cases.show(cases.open === item ? added : cases.open);
}

/** Resolves once no change to a case is under way, and the page shows the outcome. */
export async function settled(item) {
  while (item.pending) {
    await item.pending.asking;
    await new Promise((resume) => setTimeout(resume));
  }
}
