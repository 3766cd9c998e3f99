// The picture: its stages and overlays, zoom and pan, and the box that picks a lesion.

import { byId, fill, html, svg } from "./dom.js";
import { STAGES, extent, rectangle, scene } from "./scenes.js";

const MOST_ZOOM = 16;
const ZOOM_STEP = 1.5;
const KEY_STEP = 0.04; // of the width in view
const LEAST_DRAG = 12; // screen pixels; less is a tap
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ATTENTION = " The colours rank regions within this image. They do not mark disease.";

const canvas = byId("canvas");
const pointers = new Map(); // where each one that is down was last, on the screen
const marker = svg("rect", { class: "marker" });
let item, stage, zoom, centre, assess;
let box = null; // while a lesion is being picked
let pressed = null; // where a drag began

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const bounds = () => rectangle(extent(item.answer, stage));
const onScreen = (event) => [event.clientX, event.clientY];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function inImage(point) {
  const { x, y } = new DOMPoint(...point).matrixTransform(canvas.firstChild.getScreenCTM().inverse());
  return [x, y];
}

/** `assessBox(box)` asks for a new result within a box, or for the whole image when it is null. */
export function showViewer(shown, assessBox) {
  [item, assess] = [shown, assessBox];
  pointers.clear();
  const choices = STAGES.map((choice) =>
    html(
      "label",
      {},
      html("input", { type: "radio", name: "stage", class: "unseen", onchange: () => step(choice) }),
      scene(item.answer, choice),
      choice.name,
    ),
  );
  fill(byId("stages"), choices);
  byId("whole").hidden = !item.box;
  byId("stamp").hidden = !item.synthetic;
  step(STAGES[0]);
}

function step(next) {
  stage = next;
  byId("stages").children[STAGES.indexOf(stage)].firstChild.checked = true;
  [zoom, centre] = [1, [0, 0]];
  setBox(null);
  draw();
}

function draw() {
  const attention = byId("show-attention").checked;
  const layers = { border: byId("show-border").checked, attention, box: item.box };
  fill(canvas, scene(item.answer, stage, layers));
  canvas.firstChild.append(marker);
  byId("legend").hidden = !attention;
  fill(byId("caption"), html("b", {}, `${stage.name}. `), stage.about, attention && ATTENTION);
  look();
}

/** Show what `zoom` and `centre` ask for, without leaving the picture. */
function look() {
  const { x, y, width, height } = bounds();
  const [across, down] = [width / zoom / 2, height / zoom / 2];
  centre = [
    clamp(centre[0], x + across, x + width - across),
    clamp(centre[1], y + down, y + height - down),
  ];
  const view = [centre[0] - across, centre[1] - down, 2 * across, 2 * down];
  canvas.firstChild.setAttribute("viewBox", view.join(" "));
  canvas.classList.toggle("zoomed", zoom > 1);
}

function zoomBy(factor, fixed = centre) {
  const next = clamp(zoom * factor, 1, MOST_ZOOM);
  centre = centre.map((at, axis) => fixed[axis] + ((at - fixed[axis]) * zoom) / next);
  zoom = next;
  look();
}

function pan(by) {
  centre = centre.map((at, axis) => at + by[axis]);
  look();
}

/** Start, move or (with null) end the box. It is kept within the image. */
function setBox(corners) {
  const { width, height } = item.answer.mask;
  box = corners?.map((at, side) => Math.round(clamp(at, 0, side % 2 ? height : width))) ?? null;
  for (const [name, value] of Object.entries(rectangle(box ?? [0, 0, 0, 0]))) {
    marker.setAttribute(name, value);
  }
  canvas.classList.toggle("picking", !!box);
  byId("picking").hidden = !box;
  byId("pick").ariaPressed = !!box;
}

/** Centre the box on a point, and widen it by `growth` on each side. */
function placeBox(middle, growth = [0, 0]) {
  const sides = [item.answer.mask.width, item.answer.mask.height];
  const reach = sides.map((side, axis) =>
    clamp((box[axis + 2] - box[axis]) / 2 + growth[axis], side / 50, side / 2),
  );
  const [x, y] = middle.map((at, axis) => clamp(at, reach[axis], sides[axis] - reach[axis]));
  setBox([x - reach[0], y - reach[1], x + reach[0], y + reach[1]]);
}

byId("pick").onclick = () => {
  if (box) return setBox(null);
  if (stage !== STAGES[0]) step(STAGES[0]);
  const reach = Math.min(bounds().width, bounds().height) / zoom / 4;
  setBox([centre[0] - reach, centre[1] - reach, centre[0] + reach, centre[1] + reach]);
  canvas.focus();
};
byId("assess-box").onclick = () => assess(box);
byId("whole").onclick = () => assess(null);
byId("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
byId("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
byId("zoom-fit").onclick = () => zoomBy(0);
byId("show-border").onchange = byId("show-attention").onchange = draw;

canvas.ondblclick = (event) => box || zoomBy(2, inImage(onScreen(event)));
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
  event.preventDefault();
  zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), inImage(onScreen(event)));
};

canvas.onpointerdown = (event) => {
  if (event.button) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, onScreen(event));
  pressed = pointers.size === 1 ? onScreen(event) : null;
};

canvas.onpointermove = (event) => {
  const [last, now] = [pointers.get(event.pointerId), onScreen(event)];
  if (!last) return;
  pointers.set(event.pointerId, now);
  const other = [...pointers.values()].find((point) => point !== now);
  const [x, y] = inImage(now);
  if (other) {
    zoomBy(distance(now, other) / (distance(last, other) || 1), inImage(other));
  } else if (!box) {
    const from = inImage(last);
    pan([from[0] - x, from[1] - y]);
  } else if (pressed && distance(pressed, now) >= LEAST_DRAG) {
    const [u, v] = inImage(pressed);
    setBox([Math.min(u, x), Math.min(v, y), Math.max(u, x), Math.max(v, y)]);
  }
};

canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
canvas.onpointerup = (event) => {
  if (!pointers.delete(event.pointerId) || !box || !pressed) return;
  if (distance(pressed, onScreen(event)) < LEAST_DRAG) placeBox(inImage(pressed));
  else assess(box);
};

canvas.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 }[event.key];
  const by = ARROWS[event.key]?.map((sign) => (sign * KEY_STEP * bounds().width) / zoom);
  if (factor !== undefined) zoomBy(factor);
  else if (by && box) {
    const middle = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
    if (event.shiftKey) placeBox(middle, by.map((length) => length / 2));
    else placeBox(middle.map((at, axis) => at + by[axis]));
  } else if (by && zoom > 1) pan(by);
  else if (box && event.key === "Enter") assess(box);
  else if (box && event.key === "Escape") setBox(null);
  else return;
  event.preventDefault();
};
