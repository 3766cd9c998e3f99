// The picture of one view: its stages, its overlays and its other lesions.

import { camera } from "./camera.js";
import { cases } from "./cases.js";
import { openBox } from "./changes.js";
import { byId, fill, html, point } from "./dom.js";
import { gestures } from "./gestures.js";
import { picker } from "./picker.js";
import { STAGES, letter, scene } from "./scenes.js";
import { sharpest } from "./sharp.js";
import { badge, reason } from "./words.js";

const ATTENTION = " The colours rank regions within this image. They do not mark disease.";
// The API's own message is for programmers, who give a box as numbers.
const BAD_BOX = "That box is too thin, or lies off the skin. Draw a larger one around the lesion.";

let item, view, stage;
let sharp = null; // the `request` for a better copy, then its `image` or that it `failed`

/** A new answer for the same picture keeps the zoom, the stage and the switches. */
export function showViewer(shown, chosen) {
  if (shown !== item || chosen.file !== view?.file) {
    forgetViewer();
    camera.reset(chosen.answer.mask);
    [stage, byId("show-border").checked, byId("show-attention").checked] = [STAGES[0], true, false];
  }
  [item, view] = [shown, chosen];
  const choices = STAGES.map((choice) => {
    const input = html("input", {
      type: "radio",
      name: "stage",
      class: "unseen",
      onchange: () => draw(choice),
    });
    input.checked = choice === stage;
    return html("label", {}, input, scene(view.answer, choice), choice.name);
  });
  fill(byId("stages"), choices);
  const others = view.answer.other_lesions.map((other, at) =>
    html(
      "button",
      { class: "small", onclick: () => pick(other.box) },
      `Open lesion ${letter(at)} `,
      badge(other, view.answer.model),
    ),
  );
  fill(byId("others"), others).hidden = !others.length;
  byId("stamp").hidden = !item.question.synthetic;
  draw();
}

export function forgetViewer() {
  sharp?.request.abort();
  if (sharp?.image) URL.revokeObjectURL(sharp.image.src);
  item = view = sharp = null;
  picker.set(null);
}

/** How the last box fares. The picture stays, to try again on. */
export function showPicking({ pending, problem }) {
  const failure = problem?.part === "box" && problem.failure;
  const message = failure && (failure.code === "bad_request" ? BAD_BOX : reason(failure));
  point(byId("box-note"), pending?.part === "box" ? "Assessing the box…" : message);
}

function draw(next = stage) {
  stage = next;
  const [border, attention] = [byId("show-border").checked, byId("show-attention").checked];
  const layers = {
    border,
    attention,
    others: border,
    box: item.question.box,
    sharp: sharp?.image?.src,
  };
  fill(byId("canvas"), scene(view.answer, stage, layers)).firstChild.append(picker.marker);
  byId("legend").hidden = !attention;
  fill(
    byId("caption"),
    html("b", {}, `${stage.name}. `),
    stage.about,
    attention && ATTENTION,
    reduction(),
  );
  camera.look();
}

function reduction() {
  if (stage !== STAGES[0] || !sharp) return "";
  if (!sharp.image)
    return sharp.failed ? " This may be a reduced copy." : " Loading the file's own pixels…";
  const { naturalWidth: width, naturalHeight: height } = sharp.image;
  return width < view.answer.mask.width ? ` This copy is reduced to ${width} × ${height} px.` : "";
}

camera.onzoom = async () => {
  if (sharp) return;
  const own = (sharp = { request: new AbortController() });
  draw();
  own.image = await sharpest(view, own.request.signal).catch(() => null);
  own.failed = !own.image;
  if (own === sharp) draw();
  else if (own.image) URL.revokeObjectURL(own.image.src);
};

const pick = (box) => openBox(item, view.file, box);

function stopPicking() {
  picker.set(null);
  if (item.problem?.part === "box") item.problem = null;
  cases.onchange();
  byId("pick").focus();
}

picker.onpick = pick;
gestures.ontap = ([x, y]) => {
  const holds = ({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3];
  const other = byId("show-border").checked && view.answer.other_lesions.find(holds);
  if (other) pick(other.box);
};
byId("pick").onclick = () => (picker.box ? stopPicking() : picker.start());
byId("assess-box").onclick = () => pick(picker.box);
byId("cancel-box").onclick = stopPicking;
byId("viewer").onkeydown = ({ key }) => void (key === "Escape" && picker.box && stopPicking());
byId("show-border").onchange = byId("show-attention").onchange = () => draw();
