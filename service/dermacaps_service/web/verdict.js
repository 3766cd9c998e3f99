// The risk band, what it meant when it was measured, and the diagnoses.

import { byId, definitions, fill, html, icon } from "./dom.js";
import { changeNote } from "./visits.js";
import {
  BANDS,
  bandOf,
  chance,
  count,
  diagnosis,
  headline,
  millimetres,
  percent,
  qualifier,
  ranked,
  title,
} from "./words.js";

const RATED = ["low", "intermediate", "high"];
const MEANING = {
  low: "This does not rule out cancer. If the lesion concerns you, act on your own judgement.",
  intermediate:
    "The model cannot set this lesion aside. Weigh that with the history and examination.",
  high: "The model finds this lesion suspicious. Weigh that with the history and examination.",
  unrated: "The model may not judge this image, so do not rely on the numbers below.",
};

export function showVerdict({ answer, views, change, info }) {
  const band = bandOf(answer);
  const share = answer.malignancy_probability;
  const under = qualifier(share, answer.model);
  const probability = html(
    "strong",
    { id: "probability" },
    under && html("small", {}, under),
    percent(share),
  );
  fill(
    byId("verdict"),
    html(
      "header",
      { class: band },
      html("h3", { id: "band" }, icon(band), headline(answer)),
      answer.risk && html("p", { class: "probability" }, probability, " probability of malignancy"),
      html("p", { class: "meaning" }, MEANING[band]),
    ),
    findings(answer, views, change, info),
    answer.warnings.map(({ code, message }) =>
      html("p", { class: "notice" }, html("strong", {}, icon("note"), `${title(code)}. `), message),
    ),
    answer.risk && [scale(answer), record(answer, info)],
  );
  byId("result").dataset.band = band;
  fill(
    byId("bars"),
    ranked(answer).map(([label, part]) => bar(label, part, info)),
  );
}

/** What the answer says beside its band. A DICOM file may bring its own age, site and scale. */
function findings({ risk, most_serious: gravest, diagnoses, context, model }, views, change, info) {
  const answered = views.filter((view) => view.answer);
  const size = answered[0].answer.size;
  const patient = context && [context.age !== null && `age ${context.age}`, context.site];
  const lines = {
    "Most serious not ruled out":
      gravest && `${diagnosis(gravest, info)}, ${percent(diagnoses[gravest])}`,
    Size:
      size &&
      millimetres(size) + (views.length > 1 ? `, in view ${views.indexOf(answered[0]) + 1}` : ""),
    "Combined from": views.length > 1 && `${answered.length} of ${views.length} views`,
    "Since the earlier visit": change && changeNote(change),
    "Taken into account": risk &&
      patient && [
        patient.filter(Boolean).join(", "),
        html(
          "span",
          { class: "fine" },
          ` (${chance(context.image_only_probability, model)} from the image alone)`,
        ),
      ],
  };
  const entries = definitions(lines);
  return entries.length && html("dl", { id: "findings" }, entries);
}

/** Three equal parts, one for each band, with the probability placed within its own. */
function scale({ malignancy_probability: probability, probability_band, risk, model, context }) {
  const edges = [0, model.thresholds.intermediate, model.thresholds.high, 1];
  const part = RATED.indexOf(probability_band);
  const cause = context?.image_only_probability >= edges[1] ? "the image alone" : "the warning";
  const within = (probability - edges[part]) / (edges[part + 1] - edges[part] || 1);
  const [from, to] = [percent(edges[1]), percent(edges[2])];
  const ranges = [`under ${from}`, `${from} to ${to}`, `from ${to}`];
  const parts = RATED.map((band, at) =>
    html(
      "li",
      { class: band, "aria-current": band === risk },
      html("b", {}, BANDS[band]),
      ` ${ranges[at]}`,
    ),
  );
  return html(
    "div",
    { class: "scale" },
    html("ol", { "--at": (part + within) / 3, "aria-label": "Risk bands" }, parts),
    RATED[part] !== risk &&
      html("p", { class: "fine" }, `Rated ${risk} because of ${cause}, whatever the probability.`),
  );
}

function record({ risk, model }, info) {
  const band = info.classifiers[model.name].bands[risk];
  const { status } = info.classifiers[model.name];
  const whose =
    status === "this_site" ? "as set for this site" : "which may not be so in your clinic";
  const assumed = `Figures assume that ${percent(model.prevalence)} of all lesions are malignant, ${whose}.`;
  const section = (picture, claim, source) =>
    html(
      "div",
      { id: "record-of-band", class: risk },
      picture,
      html("p", { class: "claim" }, claim),
      html("p", { class: "fine" }, source, assumed),
    );
  if (!band) return section(null, "What this band means has not been measured for this model.");

  const data = band.splits.includes("site") ? "this site" : band.datasets.join(", ");
  const tuned = band.splits.includes("val") ? " Some are tuning data, so this is optimistic." : "";
  const source = `Measured on ${count(band.images)} such lesions of ${data}.${tuned} `;
  if (band.malignant_share === null) {
    return section(
      null,
      `Too few lesions were rated ${risk} to say how many are malignant.`,
      source,
    );
  }
  const rate = 100 * band.malignant_share;
  const [number, least, most] = [band.malignant_share, band.least, band.most].map(inHundred);
  const range =
    least === most
      ? ""
      : ` Across the data sets it ran from ${least} to ${most}.`.replace("fewer than", "under");
  const marked = rate && Math.max(1, Math.round(rate));
  const dots = Array.from({ length: 100 }, (_, at) =>
    html("i", at < marked ? { class: "on" } : {}),
  );
  const outcome = `${number} ${rate < 1.5 ? "was" : "were"} malignant`;
  return section(
    html("div", { class: "hundred", "aria-hidden": true }, dots),
    [`Of 100 lesions rated ${risk}, `, html("strong", {}, outcome), ".", range],
    source,
  );
}

function inHundred(share) {
  return share < 0.01 ? "fewer than 1" : share > 0.99 ? "more than 99" : Math.round(100 * share);
}

function bar(label, share, info) {
  const { malignant } = info.labels[label];
  return html(
    "li",
    { class: malignant ? "malignant" : "", "--share": share },
    html("span", {}, diagnosis(label, info), malignant && html("small", {}, " malignant")),
    html("span", { class: "track" }),
    html("b", {}, percent(share)),
  );
}
