// The lines and the picture that only the printed report has.

import { byId, definitions, fill, html } from "./dom.js";
import { STAGES, letter, scene } from "./scenes.js";
import { badge } from "./words.js";

const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeStyle: "short" });

export function showRecord({ question, label, result }, view) {
  const model = result?.answer.model;
  const lines = {
    Case: label,
    File: (view?.file ?? question.files[0]).name,
    Assessed:
      result && `${DATE.format(result.date)}, by the model ${model.name}, version ${model.version}`,
    Scale:
      question.mm_per_pixel &&
      `${Number(question.mm_per_pixel.toPrecision(3))} mm per pixel, as entered`,
    "SHA-256": view?.answer.image_sha256,
  };
  fill(byId("record"), definitions(lines));
}

export function showReportPicture({ question: { box, synthetic }, result: { views } }, view) {
  const { answer } = view;
  const subject =
    views.length > 1
      ? `View ${views.indexOf(view) + 1}`
      : synthetic
        ? "Synthetic image"
        : "The image";
  fill(
    byId("report-picture"),
    scene(answer, STAGES[0], { box, others: true }),
    html(
      "figcaption",
      { class: "fine" },
      `${subject}, with the model's border. `,
      box && "The dashed box chose the lesion, and the result is for it alone. ",
      answer.other_lesions.flatMap((other, at) => [
        ` Lesion ${letter(at)}: `,
        badge(other, answer.model),
      ]),
    ),
  );
}
