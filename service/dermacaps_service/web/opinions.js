// What the bundle's other classifiers say. It comes with the answer, from the same pass.

import { byId, fill, html } from "./dom.js";
import { badge, diagnosis, ranked } from "./words.js";

export function showOpinions({ answer, info }) {
  const opinions = Object.entries(answer.opinions);
  byId("opinions").hidden = !opinions.length || !answer.risk;
  const entries = opinions.map(([name, opinion]) => {
    const { description, status } = info.classifiers[name];
    return html(
      "li",
      {},
      html("b", { title: description }, description.match(/^([^:]{1,24}):/)?.[1] ?? name),
      badge(opinion),
      html("span", { class: "fine" }, `Likeliest: ${diagnosis(ranked(opinion)[0][0], info)}`),
      status === "not_this_site" &&
        html("span", { class: "fine" }, "Not calibrated for this site."),
    );
  });
  fill(byId("opinion-list"), entries);
  const differing = opinions.filter(([, { risk }]) => risk !== answer.risk).length;
  fill(
    byId("agreement"),
    `Classifiers that give another band: ${differing} of ${opinions.length}.`,
  );
}
