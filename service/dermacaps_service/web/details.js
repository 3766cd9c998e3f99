// The form for a case's age, site and scale. A change is applied as soon as its field is left.

import { cases } from "./cases.js";
import { refuse, revise, wanted } from "./changes.js";
import { byId, fill, html, point } from "./dom.js";
import { capitalized, reason } from "./words.js";

const FIELDS = ["age", "site", "scale", "unit"];
// The API's own message is for programmers, and names its parameter.
const BAD_SCALE = "That scale cannot be right for this picture. Check it and its unit.";

/** For a case that was only `revised`, the field in use is left alone. */
export function showDetails(item, revised = false) {
  const { info, views } = item.result;
  const sites = info.sites.map((site) => html("option", { value: site }, capitalized(site)));
  if (!revised) fill(byId("site"), html("option", { value: "" }, "Not given"), sites);
  for (const field of FIELDS.map(byId)) {
    if (!revised || field !== document.activeElement) field.value = wanted(item)[field.id] ?? "";
  }
  byId("unit").value ||= "pixel";
  fill(byId("scale").labels[0], views.length > 1 ? "Scale of view 1" : "Scale");
}

/** How the last change fares. */
export function showRevision({ pending, problem }) {
  const failure = problem?.part === "details" && problem.failure;
  const cause = failure && (failure.message.includes("mm_per_pixel") ? BAD_SCALE : reason(failure));
  byId("unapplied").hidden = !failure;
  point(byId("details-problem"), failure && `Not applied: the result is as it was. ${cause}`);
  byId("updating").textContent = pending?.part === "details" ? "Updating the result…" : "";
}

byId("discard").onclick = () => {
  cases.open.problem = null;
  showDetails(cases.open);
  cases.onchange();
};
byId("details").onsubmit = (event) => event.preventDefault();
byId("details").onchange = () => {
  const item = cases.open;
  if (!item?.result) return;
  const entered = Object.fromEntries(FIELDS.map((name) => [name, byId(name).value.trim()]));
  const [age, scale] = [entered.age, entered.scale].map((text) => text.replace(",", "."));
  const wrong = [age, scale].find((text) => text && !Number.isFinite(Number(text)));
  if (wrong) return refuse(item, "details", `“${wrong}” is not a number.`);
  const first = item.result.views[0].answer;
  if (scale && !first)
    return refuse(item, "details", "View 1 has no result, so it takes no scale.");
  const mm_per_pixel = scale && Number(scale) / (entered.unit === "width" ? first.mask.width : 1);
  revise(item, { ...entered, age, mm_per_pixel });
};
