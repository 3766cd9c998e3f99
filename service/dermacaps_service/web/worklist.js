// The list of cases, those that most need a person first, and the ways to move through it.

import { cases, isWaiting, nameOf, riskOf } from "./cases.js";
import { byId, fill, html, say } from "./dom.js";
import { thumbnail } from "./thumbnail.js";
import { changeNote } from "./visits.js";
import { badge, plural, title } from "./words.js";

const list = byId("rows");
const rows = new WeakMap(); // by case: its `element`, and what that was `drawn` from

/** With `reveal`, the open row is scrolled into view. It also stays in view if it was. */
export function showWorklist(reveal) {
  const [ordered, focused] = [cases.byRisk(), document.activeElement];
  const wasInView = overflow() === 0;
  const entries = ordered.map(row);
  // Putting a row back would swallow a click that has begun on it, so only those out of place move.
  for (const child of [...list.children]) if (!entries.includes(child)) child.remove();
  entries.forEach(
    (entry, at) => list.children[at] === entry || list.insertBefore(entry, list.children[at]),
  );
  if (list.contains(focused)) focused.focus({ preventScroll: true });

  const at = ordered.indexOf(cases.open);
  byId("worklist").hidden = byId("stepper").hidden = ordered.length < 2;
  byId("place").textContent = `${at + 1} of ${ordered.length}`;
  byId("previous").ariaDisabled = byId("first").ariaDisabled = at === 0;
  byId("next").ariaDisabled = at === ordered.length - 1;
  showCounts(ordered);
  if (reveal || wasInView) list.scrollTop += overflow() ?? 0;
}

/** How far the list has to scroll to show the open row. */
function overflow() {
  const open = list.querySelector("[aria-current=true]")?.getBoundingClientRect();
  const { top, bottom } = list.getBoundingClientRect();
  return open && Math.trunc(Math.min(open.top - top, Math.max(open.bottom - bottom, 0)));
}

function showCounts(all) {
  const high = all.filter((item) => riskOf(item) === "high").length;
  const [missing, waiting] = [cases.unassessed.length, all.filter(isWaiting).length];
  say(byId("progress"), `${plural(all.length, "case")}, ${high} high${waiting ? " so far" : ""}`);
  say(byId("missing"), missing ? `${missing} not assessed` : "All assessed");
  byId("missing").classList.toggle("some", missing > 0);
}

function notes(item) {
  const { question, result, failure, problem, source } = item;
  return [
    `Case ${item.number}`,
    question.synthetic && "Synthetic",
    question.box && `Box on case ${source}`,
    question.files.length > 1 && `${question.files.length} views`,
    ...(result?.answer.warnings ?? []).map(({ code }) => title(code)),
    result?.change && changeNote(result.change),
    failure && title(failure.code),
    problem?.part === "details" && "Change not applied",
    cases.isOutdated(item) && "Earlier model",
  ]
    .filter(Boolean)
    .join(" · ");
}

function row(item) {
  if (!rows.has(item))
    rows.set(item, { element: html("li", {}, html("button", { onclick: () => enter(item) })) });
  const entry = rows.get(item);
  const button = entry.element.firstChild;
  // The list is one stop for the Tab key, and the arrow keys move within it.
  [button.ariaCurrent, button.tabIndex] = item === cases.open ? [true, 0] : [false, -1];
  const state = [item.result, item.label, notes(item), item.question.files[0].name];
  if (state.every((part, at) => entry.drawn && part === entry.drawn[at])) return entry.element;
  entry.drawn = state;
  fill(
    button,
    html("span", { class: "thumbnail" }, thumbnail(item)),
    html(
      "span",
      { class: "summary" },
      html("span", { class: "name" }, nameOf(item)),
      isWaiting(item)
        ? html("span", { class: "badge waiting" }, "Waiting…")
        : badge(item.result?.answer ?? {}),
      html("span", { class: "fine" }, state[2], item.label && ` · ${state[3]}`),
    ),
  );
  return entry.element;
}

/** Open a case and go to its result. On a narrow screen the list folds away. */
function enter(item) {
  cases.show(item);
  unfold(false);
  scrollTo(0, 0);
  byId("name").focus();
}

function step(by) {
  const ordered = cases.byRisk();
  cases.show(ordered[Math.min(Math.max(ordered.indexOf(cases.open) + by, 0), ordered.length - 1)]);
}

export function unfold(isOpen) {
  byId("fold").ariaExpanded = isOpen;
  byId("fold").textContent = isOpen ? "Hide list" : "Show list";
  list.scrollTop += overflow() ?? 0;
}

list.onkeydown = (event) => {
  const by = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!by) return;
  event.preventDefault();
  step(by);
  rows.get(cases.open).element.firstChild.focus();
};
byId("first").onclick = () => step(-Infinity);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("fold").onclick = () => unfold(byId("fold").ariaExpanded !== "true");
