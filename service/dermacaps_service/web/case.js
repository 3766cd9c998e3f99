// The case on show: its result, its refusal or its wait.

import { isPassing } from "./api.js";
import { cases, isWaiting } from "./cases.js";
import { connection } from "./connection.js";
import { showDescriptors } from "./descriptors.js";
import { showDetails, showRevision } from "./details.js";
import { byId, fill, html, icon, say } from "./dom.js";
import { showOpinions } from "./opinions.js";
import { showRecord, showReportPicture } from "./report.js";
import { showVerdict } from "./verdict.js";
import { forgetViewer, showPicking, showViewer } from "./viewer.js";
import { showViews } from "./views.js";
import { showVisits } from "./visits.js";
import { headline, title } from "./words.js";

const OUT_OF_SCOPE = ["not_dermoscopy", "poor_quality", "no_lesion"];
const DRAWN = [
  "verdict",
  "bars",
  "canvas",
  "stages",
  "others",
  "view-list",
  "measures",
  "opinion-list",
  "report-picture",
  "no-result",
  "record",
  "name",
  "facts",
];

let drawn = {}; // the `item` on show, its `outcome` as it was drawn, and the `view` in the viewer

/** Draws the case anew only if it or its outcome has changed. It is true if it did. */
export function showCase(item) {
  const outcome = item && (item.result ?? item.failure ?? !!connection.trouble);
  const isNew = item !== drawn.item || outcome !== drawn.outcome;
  if (isNew) draw(item, outcome);
  if (!item) return isNew;
  if (byId("label").value.trim() !== item.label) byId("label").value = item.label;
  byId("outdated").hidden = !cases.isOutdated(item);
  showRecord(item, drawn.view);
  showRevision(item);
  showPicking(item);
  return isNew;
}

/** Everything of the last case goes first, so that a fault cannot leave it beside this one. */
function draw(item, outcome) {
  const result = item?.result;
  const isRevised = item === drawn.item && !!drawn.view && !!result;
  const answered = result?.views.filter(({ answer }) => answer);
  const view =
    (isRevised && answered.find(({ file }) => file === drawn.view.file)) || answered?.[0];
  drawn = { item, outcome };
  for (const id of DRAWN) fill(byId(id));
  byId("result").hidden = !result;
  showVisits(item);
  announce(item);
  if (!result) forgetViewer();
  if (!item) return;

  byId("synthetic").hidden = !item.question.synthetic;
  byId("print").disabled = !result;
  byId("no-result").hidden = !!result;
  if (!result) {
    identify(item);
    return fill(byId("no-result"), isWaiting(item) ? waiting() : refusal(item));
  }
  showDetails(item, isRevised);
  showVerdict(result);
  showOpinions(result);
  showViews(item, view, (chosen) => showView(item, chosen));
  showView(item, view);
}

function showView(item, view) {
  const { views, info } = item.result;
  drawn.view = view;
  identify(item, view);
  showViewer(item, view);
  showDescriptors(view.answer, info);
  say(byId("described-view"), views.length > 1 && `, in view ${views.indexOf(view) + 1}`);
  showRecord(item, view);
  showReportPicture(item, view);
}

function identify({ number, question, source }, { file = question.files[0], answer } = {}) {
  const facts = [
    `Case ${number}`,
    answer && `${answer.mask.width} × ${answer.mask.height} px`,
    question.box && `within a box on the picture of case ${source}`,
    answer && `model ${answer.model.name} ${answer.model.version}`,
  ];
  fill(byId("name"), file.name);
  fill(byId("facts"), facts.filter(Boolean).join(" · "));
}

/** Tell a screen reader the outcome. */
function announce(item) {
  const answer = item?.result?.answer;
  const codes = (answer?.warnings ?? [item?.failure])
    .filter(Boolean)
    .map(({ code }) => title(code));
  const outcome = [answer && headline(answer), ...codes].filter(Boolean).join(". ");
  byId("status").textContent = outcome && `${item.question.files[0].name}: ${outcome}`;
}

function waiting() {
  const heading = connection.trouble
    ? "Not assessed yet: waiting for the service"
    : "Assessing the image…";
  return [html("span", { class: "spinner" }), html("h3", {}, heading)];
}

function refusal(item) {
  const { failure, question } = item;
  const button = (text, onclick) => html("button", { onclick }, text);
  return [
    OUT_OF_SCOPE.includes(failure.code) ? glimpse(question.files[0]) : icon("unrated"),
    html("h3", {}, title(failure.code)),
    html("p", {}, failure.message),
    html(
      "p",
      { class: "quiet" },
      "Nothing was assessed. This says nothing about the lesion's risk.",
    ),
    html(
      "div",
      { class: "actions" },
      isPassing(failure) && button("Try again", () => cases.reassess([item])),
      button("Choose another image", () => byId("files").click()),
    ),
  ];
}

/** A refusal carries no preview, so the browser shows the file if it can. */
function glimpse(file) {
  const src = URL.createObjectURL(file);
  const image = html("img", { src, alt: "The refused image" });
  image
    .decode()
    .catch(() => image.replaceWith(icon("unrated")))
    .finally(() => URL.revokeObjectURL(src));
  return image;
}
