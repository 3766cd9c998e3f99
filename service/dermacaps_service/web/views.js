// A lesion's pictures: the strip of its views, and the dialog that adds a view or an earlier visit.

import { cases, nameOf } from "./cases.js";
import { addEarlier, addViews, separate } from "./changes.js";
import { byId, fill, html, icon } from "./dom.js";
import { STAGES, scene } from "./scenes.js";
import { thumbnail } from "./thumbnail.js";
import { badge, millimetres, title } from "./words.js";

const dialog = byId("adding");
let target, add; // the case that the dialog adds to, and how

/** The service assesses several pictures whole, and the example is forced, so neither is joined. */
const canJoin = ({ result, question }) => !!result && !question.box && !question.synthetic;

/** `choose(view)` puts a view in the viewer. */
export function showViews(item, shown, choose) {
  const { views } = item.result;
  byId("add-view").hidden = !canJoin(item);
  byId("add-earlier").hidden = !canJoin(item) || !!item.question.earlier;
  byId("views").hidden = views.length < 2;
  const entries = views.map((view, at) => {
    const { file, answer, failure } = view;
    const input = html("input", {
      type: "radio",
      name: "view",
      class: "unseen",
      onchange: () => choose(view),
    });
    Object.assign(input, { checked: view === shown, disabled: !answer });
    const notes = answer
      ? [answer.size && millimetres(answer.size), ...answer.warnings.map(({ code }) => title(code))]
      : [`Left out. ${title(failure.code)}`];
    const summary = html(
      "span",
      { class: "summary" },
      html("span", { class: "name" }, `${at + 1}. ${file.name}`),
      badge(answer ?? {}),
      html("span", { class: "fine" }, notes.filter(Boolean).join(" · ")),
    );
    const picture = html(
      "span",
      { class: "thumbnail" },
      answer ? scene(answer, STAGES[0]) : icon("image"),
    );
    const leave = {
      class: "plain small",
      "aria-label": `Separate view ${at + 1}`,
      onclick: () => separate(item, file),
    };
    return html(
      "li",
      {},
      html("label", {}, input, picture, summary),
      html("button", leave, "Separate"),
    );
  });
  fill(byId("view-list"), views.length > 1 && entries);
}

/** Offer the worklist's other cases; if there are none, go straight to the files. */
function offer(how, heading, isSeveral) {
  [target, add] = [cases.open, how];
  byId("more-files").multiple = isSeveral;
  const fits = (other) =>
    canJoin(other) && !other.question.earlier && (isSeveral || other.question.files.length === 1);
  const others = cases.all.filter((other) => other !== target && fits(other));
  if (!others.length) return byId("more-files").click();
  const choices = others.map((other) =>
    html(
      "label",
      {},
      html("input", { type: isSeveral ? "checkbox" : "radio", name: "other", value: other.number }),
      html("span", { class: "thumbnail" }, thumbnail(other)),
      html("span", { class: "name" }, nameOf(other)),
    ),
  );
  fill(byId("adding-title"), heading);
  fill(byId("candidates"), choices);
  byId("join").disabled = true;
  dialog.showModal();
}

function ticked() {
  const numbers = [...byId("candidates").querySelectorAll(":checked")].map(({ value }) =>
    Number(value),
  );
  return cases.all.filter(({ number }) => numbers.includes(number));
}

async function finish(files, absorbed) {
  dialog.close();
  const item = target;
  if (!cases.all.includes(item) || !item.result || !(files.length + absorbed.length)) return;
  await add(item, files, absorbed);
  const card = byId(add === addEarlier ? "visits" : "views");
  if (item === cases.open && !item.problem) card.scrollIntoView({ block: "nearest" });
}

byId("add-view").onclick = () => offer(addViews, "Add views of this lesion, from this visit", true);
byId("add-earlier").onclick = () =>
  offer(addEarlier, "Add this lesion's picture from an earlier visit", false);
byId("candidates").onchange = () => void (byId("join").disabled = !ticked().length);
byId("join").onclick = () => finish([], ticked());
byId("from-files").onclick = () => byId("more-files").click();
byId("cancel-adding").onclick = () => dialog.close();
byId("more-files").onchange = ({ target: input }) => {
  finish([...input.files], []);
  input.value = "";
};
dialog.onclose = () => dialog.open || fill(byId("candidates"));
