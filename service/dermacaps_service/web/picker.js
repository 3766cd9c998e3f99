// The box that picks a lesion, while it is being drawn.

import { camera, clamp } from "./camera.js";
import { byId, svg } from "./dom.js";
import { rectangle } from "./scenes.js";

const LEAST_REACH = 8; // px, from the middle to a side

export const picker = {
  box: null,
  marker: svg("rect", { class: "marker" }),
  /** Called with the box, when it is to be assessed. */
  onpick() {},

  /** Start, move or (with null) end the box. It is kept within the image. */
  set(corners) {
    this.box = corners?.map((at, side) => Math.round(clamp(at, 0, camera.sides[side % 2]))) ?? null;
    for (const [name, value] of Object.entries(rectangle(this.box ?? [0, 0, 0, 0]))) {
      this.marker.setAttribute(name, value);
    }
    byId("canvas").classList.toggle("picking", !!this.box);
    byId("picking").hidden = !this.box;
    byId("pick").ariaPressed = !!this.box;
  },

  get middle() {
    return [0, 1].map((axis) => (this.box[axis] + this.box[axis + 2]) / 2);
  },

  /** Centre the box on a point, and widen it by `growth` on each side. */
  place(middle, growth = [0, 0]) {
    const { sides } = camera;
    const reach = sides.map((side, axis) =>
      clamp(
        Math.round((this.box[axis + 2] - this.box[axis]) / 2 + growth[axis]),
        LEAST_REACH,
        side / 2,
      ),
    );
    const [x, y] = middle.map((at, axis) => clamp(at, reach[axis], sides[axis] - reach[axis]));
    this.set([x - reach[0], y - reach[1], x + reach[0], y + reach[1]]);
  },

  start() {
    const [[x, y], reach] = [camera.centre, Math.min(...camera.reach) / 2];
    this.set([x - reach, y - reach, x + reach, y + reach]);
    byId("canvas").focus();
  },
};
