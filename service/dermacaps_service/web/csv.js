// The worklist as a table, with a row for each case. Its columns are named as in `dermacaps score`.

import { html } from "./dom.js";

const FORMULA = /^\s*[=+\-@]|^[\t\r\n']/;
// The letters that a spreadsheet reads as part of a number, a date or a time.
const NUMERIC_WORDS = /(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*|[ap]m?|[et]/gi;
const TYPED = ["file", "case_label", "other_files", "earlier_file"];

/** Whether a spreadsheet would turn a text such as 0012, 3-4, MAR1 or true into something else. */
const isConverted = (text) =>
  /^\s*(true|false)\s*$/i.test(text) ||
  (/\d/.test(text) && !/\p{L}/u.test(text.replace(NUMERIC_WORDS, "")));

function cell(value, column) {
  if (typeof value !== "string") return value ?? "";
  const isAtRisk = FORMULA.test(value) || (TYPED.includes(column) && isConverted(value));
  return `"${isAtRisk ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

const prefixed = (prefix, names, values) =>
  Object.fromEntries(names.map((name) => [prefix + name, values?.[name]]));
const bands = (answers) => answers?.map((answer) => answer.risk ?? "unrated").join(" ");

function record({ number, question, label, result, failure }) {
  const { answer, views, change, info, date } = result ?? {};
  const first = views?.find((view) => view.answer);
  const [file, picture] = [first?.file ?? question.files[0], first?.answer];
  const band = answer?.risk ? info.classifiers[answer.model.name].bands[answer.risk] : null;
  return {
    file: file.name,
    case_label: label,
    status: answer ? "ok" : (failure?.code ?? "not_assessed"),
    malignancy_probability: answer?.malignancy_probability,
    risk: answer?.risk,
    ...answer?.diagnoses,
    warnings: answer?.warnings.map(({ code }) => code).join(" "),
    ...picture?.descriptors,
    box: question.box?.join(" "),
    synthetic: !!question.synthetic,
    classifier: answer?.model.name,
    model_version: answer?.model.version,
    image_sha256: picture?.image_sha256,
    assessed: date?.toISOString(),
    message: (failure ?? change?.failure)?.message,
    case: number,
    most_serious: answer?.most_serious,
    ...prefixed("", ["age", "site", "image_only_probability"], answer?.context),
    ...prefixed("", ["long_mm", "short_mm", "area_mm2"], picture?.size),
    other_lesions: picture?.other_lesions.length,
    other_lesion_risks: bands(picture?.other_lesions),
    prevalence: answer?.model.prevalence,
    ...prefixed("band_", ["malignant_share", "least", "most"], band),
    opinions: Object.entries(answer?.opinions ?? {})
      .map(([name, one]) => `${name}:${bands([one])}`)
      .join(" "),
    other_files: question.files
      .filter((other) => other !== file)
      .map(({ name }) => name)
      .join(" | "),
    view_risks:
      views?.length > 1
        ? bands([first, ...views.filter((view) => view !== first)].map((view) => view.answer ?? {}))
        : null,
    earlier_file: question.earlier?.name,
    earlier_risk: change?.before?.risk,
    area_ratio: change?.area_ratio?.value,
    ...prefixed("area_ratio_", ["low", "high"], change?.area_ratio),
    ...prefixed("change_", ["asymmetry", "convexity", "irregularity_index"], change?.shape_change),
    ...prefixed("change_", ["lightness", "redness", "yellowness"], change?.colour_change),
  };
}

export function exportCsv(items) {
  const records = items.map(record);
  const answeredFirst = [...records.filter(({ status }) => status === "ok"), ...records];
  const columns = [...new Set(answeredFirst.flatMap(Object.keys))];
  const rows = [
    columns.map((name) => cell(name)),
    ...records.map((entry) => columns.map((name) => cell(entry[name], name))),
  ];
  // The byte order mark tells Excel that the names are UTF-8.
  const table = new Blob(["\ufeff", ...rows.map((row) => `${row.join(",")}\r\n`)], {
    type: "text/csv",
  });
  const href = URL.createObjectURL(table);
  html("a", { href, download: "dermacaps-worklist.csv" }).click();
  URL.revokeObjectURL(href);
}
