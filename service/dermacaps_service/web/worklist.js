// The list of cases, highest risk first.

import { byId, fill, html, icon } from "./dom.js";
import { badge, title } from "./words.js";

const THUMBNAIL = 96; // px
const rows = new WeakMap();

export function showWorklist(cases, current, choose) {
  const list = byId("rows");
  const focused = document.activeElement;
  const entries = cases.byRisk().map((item) => {
    if (!rows.has(item)) {
      rows.set(item, html("li", {}, html("button", { onclick: () => choose(item) })));
      showRow(item);
    }
    rows.get(item).firstChild.ariaCurrent = item === current;
    return rows.get(item);
  });
  // Putting a row back would swallow a click that has begun on it, so only those out of place move.
  for (const row of [...list.children]) if (!entries.includes(row)) row.remove();
  entries.forEach((row, at) => list.children[at] === row || list.insertBefore(row, list.children[at]));
  if (list.contains(focused)) focused.focus({ preventScroll: true });

  const { length } = cases.all;
  const high = cases.all.filter(({ answer }) => answer?.risk === "high").length;
  byId("worklist").hidden = length < 2;
  byId("export").disabled = cases.unfinished > 0;
  byId("progress").textContent = cases.unfinished
    ? `${length - cases.unfinished} of ${length} done`
    : `${length} images${high ? `, ${high} high` : ""}`;
}

export function showRow(item) {
  const { file, label, synthetic, answer, failure } = item;
  const notes = [synthetic && "Synthetic", item.box && "Chosen box"]
    .concat(answer?.warnings.map(({ code }) => title(code)), failure && title(failure.code))
    .filter(Boolean);
  const state = answer || failure ? badge(answer ?? {}) : html("span", { class: "fine" }, "Waiting…");
  const button = rows.get(item)?.firstChild;
  if (!button) return;
  fill(
    button,
    html("span", { class: "thumbnail" }, answer ? thumbnail(item) : icon("image")),
    html(
      "span",
      { class: "summary" },
      html("span", { class: "name", title: file.name }, label || file.name),
      state,
      notes.length && html("span", { class: "fine" }, notes.join(" · ")),
    ),
  );
}

/** A small copy, so that a long list does not keep every preview decoded. */
function thumbnail(item) {
  if (!item.thumbnail) {
    item.thumbnail = html("canvas", { width: THUMBNAIL, height: THUMBNAIL });
    const image = html("img", {
      src: item.answer.explanation.pictures.original,
      onload() {
        const side = Math.min(image.width, image.height);
        const middle = [(image.width - side) / 2, (image.height - side) / 2, side, side];
        const context = item.thumbnail.getContext("2d");
        context.imageSmoothingQuality = "high";
        context.drawImage(image, ...middle, 0, 0, THUMBNAIL, THUMBNAIL);
      },
    });
  }
  return item.thumbnail;
}
