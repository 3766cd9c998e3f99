// The worklist as a table. Its columns are named as in `dermacaps score`.

import { html } from "./dom.js";

function cell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that starts like a formula.
  const text = /^\s*[=+\-@]|^[\t\r\n]/.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

function record({ file, label, synthetic, box, answer, failure, date }) {
  return {
    file: file.name,
    case_label: label,
    status: answer ? "ok" : failure.code,
    malignancy_probability: answer?.malignancy_probability,
    risk: answer?.risk,
    ...answer?.diagnoses,
    warnings: answer?.warnings.map(({ code }) => code).join(" "),
    ...answer?.descriptors,
    box: box?.join(" "),
    synthetic,
    classifier: answer?.model.name,
    model_version: answer?.model.version,
    image_sha256: answer?.image_sha256,
    assessed: date.toISOString(),
    message: failure?.message,
  };
}

export function exportCsv(items) {
  const records = items.map(record);
  const answeredFirst = [...records.filter(({ status }) => status === "ok"), ...records];
  const columns = [...new Set(answeredFirst.flatMap(Object.keys))];
  const rows = [columns, ...records.map((entry) => columns.map((column) => entry[column]))];
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  // The byte order mark tells Excel that the names are UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  html("a", { href, download: "dermacaps-worklist.csv" }).click();
  URL.revokeObjectURL(href);
}
