// Two visits: side by side or as a blink, with the measured change and its noise.

import { cases } from "./cases.js";
import { separate } from "./changes.js";
import { byId, definitions, fill, html } from "./dom.js";
import { plain } from "./scenes.js";
import { badge, title } from "./words.js";

const BLINK_MS = 700;
const SHAPE = {
  asymmetry: "asymmetry",
  convexity: "convexity",
  irregularity_index: "irregularity",
};
const NO_AREA = "Not measured: the skin gave no scale, or a picture lacks a part of the lesion.";

const pair = byId("pair");
let blinking;

const signed = (value, digits = 0) =>
  value
    .toLocaleString("en", {
      signDisplay: "exceptZero",
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
    })
    .replace("-", "−");
const growth = (ratio) => `${signed(100 * (ratio - 1))}%`;

/** In a few words, for the verdict and the worklist. */
export function changeNote({ failure, area_ratio: ratio, before }) {
  const isClear = ratio?.low > 1 || ratio?.high < 1;
  const area = isClear ? `Area ${growth(ratio.value)}` : "Change in area uncertain";
  return (
    (failure ? "Visits not compared" : area) +
    (before?.risk ? `, earlier rated ${before.risk}` : "")
  );
}

export function showVisits(item) {
  const change = item?.result?.change;
  setBlink(false);
  byId("visits").hidden = !change;
  if (!change) return [pair, byId("change")].forEach((element) => fill(element));
  const { before, later, aligned, failure } = change;
  const original = (answer) => answer && plain(answer.explanation.pictures.original, answer);
  fill(
    pair,
    visit("Earlier", item.question.earlier, before, original(before)),
    aligned
      ? visit("This visit, aligned", later.file, later.answer, plain(aligned, before))
      : visit("This visit", later.file, later.answer, original(later.answer)),
  );
  byId("blink-tools").hidden = byId("noise").hidden = !aligned;
  const problem =
    failure &&
    html("p", { class: "notice" }, html("strong", {}, `${title(failure.code)}. `), failure.message);
  fill(byId("change"), problem || html("dl", {}, definitions(measurements(change))));
}

function visit(name, file, answer, picture) {
  const caption = [
    html("b", {}, name),
    badge(answer ?? {}),
    html("span", { class: "fine" }, file.name),
  ];
  return html(
    "figure",
    {},
    html("div", { class: "plate" }, picture),
    html("figcaption", {}, caption),
  );
}

function measurements({ area_ratio: ratio, shape_change: shape, colour_change: colour }) {
  const reading =
    ratio?.low > 1
      ? "Larger than before."
      : ratio?.high < 1
        ? "Smaller than before."
        : "This is within the noise.";
  return {
    "Area of pigment": ratio
      ? [
          html("b", { id: "growth" }, growth(ratio.value)),
          ` (95% interval ${growth(ratio.low)} to ${growth(ratio.high)}). ${reading}`,
        ]
      : NO_AREA,
    Shape: Object.entries(SHAPE)
      .map(([key, name]) => `${name} ${signed(shape[key], 2)}`)
      .join(", "),
    "Colour (CIELAB)":
      colour &&
      Object.entries(colour)
        .map(([name, value]) => `${name} ${signed(value, 1)}`)
        .join(", "),
  };
}

/** Where the user has asked for less motion, only the Swap button changes the picture. */
function setBlink(isOn) {
  clearInterval(blinking);
  byId("blink").checked = isOn;
  byId("swap").hidden = !isOn;
  pair.className = isOn ? "blink" : "";
  if (isOn && !matchMedia("(prefers-reduced-motion: reduce)").matches)
    blinking = setInterval(swap, BLINK_MS);
}

const swap = () => pair.classList.toggle("later");

byId("blink").onchange = ({ target }) => setBlink(target.checked);
byId("swap").onclick = () => {
  clearInterval(blinking);
  swap();
};
byId("separate-earlier").onclick = () => separate(cases.open, cases.open.question.earlier);
