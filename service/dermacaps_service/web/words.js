// How numbers, bands and codes read on the page.

import { html, icon } from "./dom.js";

export const BANDS = {
  low: "Low",
  intermediate: "Intermediate",
  high: "High",
  unrated: "Not rated",
};

const TITLES = {
  not_dermoscopy: "Not a dermoscopy image",
  poor_quality: "Image quality too poor",
  no_lesion: "No lesion in the box",
  unfamiliar: "Unlike the training images",
  no_clear_lesion: "No clear lesion",
  uncertain_border: "Uncertain border",
  several_lesions: "Several lesions",
  cut_off: "Lesion cut off",
  little_data: "Few such cases in training",
  few_colours: "Too few colours",
  views_disagree: "The views disagree",
  not_aligned: "Not aligned",
  no_image: "Empty file",
  unreadable_image: "File cannot be read",
  too_large: "Image too large",
  too_small: "Image too small",
  bad_request: "Request not accepted",
  unreachable: "No answer from the service",
  internal_error: "The service failed",
};

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const title = (code) => TITLES[code] ?? capitalized(code.replaceAll("_", " "));
/** A failure in a sentence or two. One of the request itself needs no title. */
export const reason = ({ code, message }) =>
  code && code !== "bad_request" ? `${title(code)}. ${message}` : message;
export const count = (number) => number.toLocaleString("en");
export const bandOf = (answer) => answer.risk ?? "unrated";
export const headline = (answer) => (answer.risk ? `${BANDS[answer.risk]} risk` : BANDS.unrated);
export const diagnosis = (label, info) => capitalized(info.labels[label].name);
export const ranked = (answer) => Object.entries(answer.diagnoses).sort((a, b) => b[1] - a[1]);

/** Never 0% or 100%, which would read as certainty. */
export function percent(share) {
  if (share < 0.001) return "<0.1%";
  if (share > 0.99) return ">99%";
  return `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
}

/** Rounding must not lift a probability onto the threshold that it lies under. */
export function qualifier(share, { thresholds }) {
  const meets = (edge) => share < edge && percent(share) === percent(edge);
  return Object.values(thresholds).some(meets) ? "just under " : "";
}

export const chance = (share, model) => qualifier(share, model) + percent(share);
export const plural = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const millimetres = ({ long_mm, short_mm, area_mm2 }) =>
  `${long_mm.toFixed(1)} × ${short_mm.toFixed(1)} mm, ${area_mm2.toFixed(1)} mm²`;

/** The band and probability of an answer, or of one of its `other_lesions` given its `model`. */
export function badge(answer, model = answer.model) {
  const band = bandOf(answer);
  const probability =
    answer.risk && html("b", {}, ` ${chance(answer.malignancy_probability, model)}`);
  return html("span", { class: `badge ${band}` }, icon(band), BANDS[band], probability);
}
