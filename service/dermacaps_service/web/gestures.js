// The pointer and the keys on the image: zoom, pan, and drawing the box.

import { camera, clamp } from "./camera.js";
import { byId } from "./dom.js";
import { picker } from "./picker.js";

const ZOOM_STEP = 1.5;
const KEY_STEP = 0.04; // of the width in view
const LEAST_DRAG = 12; // screen pixels; less is a tap
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, 0: 0 };

const canvas = byId("canvas");
const pointers = new Map(); // where each one that is down was last, on the screen
let pressed = null; // where a drag began

const onScreen = (event) => [event.clientX, event.clientY];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** `ontap(point)` hears of a tap on the image while no box is being drawn. */
export const gestures = { ontap() {} };

byId("zoom-in").onclick = () => camera.zoomBy(ZOOM_STEP);
byId("zoom-out").onclick = () => camera.zoomBy(1 / ZOOM_STEP);
byId("zoom-fit").onclick = () => camera.zoomBy(0);

canvas.ondblclick = (event) => picker.box || camera.zoomBy(2, camera.inImage(onScreen(event)));
canvas.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // the wheel alone scrolls the page
  event.preventDefault();
  camera.zoomBy(Math.exp(-clamp(event.deltaY, -30, 30) / 100), camera.inImage(onScreen(event)));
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
  const [x, y] = camera.inImage(now);
  if (other) {
    camera.zoomBy(distance(now, other) / (distance(last, other) || 1), camera.inImage(other));
  } else if (!picker.box) {
    const from = camera.inImage(last);
    camera.pan([from[0] - x, from[1] - y]);
  } else if (pressed && distance(pressed, now) >= LEAST_DRAG) {
    const [u, v] = camera.inImage(pressed);
    picker.set([Math.min(u, x), Math.min(v, y), Math.max(u, x), Math.max(v, y)]);
  }
};

canvas.onpointercancel = canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
canvas.onpointerup = (event) => {
  if (!pointers.delete(event.pointerId) || !pressed) return;
  const isTap = distance(pressed, onScreen(event)) < LEAST_DRAG;
  if (picker.box && isTap) picker.place(camera.inImage(pressed));
  else if (picker.box) picker.onpick(picker.box);
  else if (isTap) gestures.ontap(camera.inImage(pressed));
};

canvas.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = Math.max(2, 2 * KEY_STEP * camera.reach[0]);
  const by = ARROWS[event.key]?.map((sign) => sign * step);
  if (event.key in ZOOMS) camera.zoomBy(ZOOMS[event.key]);
  else if (by && picker.box) {
    if (event.shiftKey)
      picker.place(
        picker.middle,
        by.map((length) => length / 2),
      );
    else picker.place(picker.middle.map((at, axis) => at + by[axis]));
  } else if (by && camera.zoom > 1) camera.pan(by);
  else if (picker.box && event.key === "Enter") picker.onpick(picker.box);
  else return;
  if (picker.box) camera.follow(picker.middle);
  event.preventDefault();
};
