// Which part of the image is in view. Points and boxes are in the pixels of the full-size image.

import { byId } from "./dom.js";

const MOST_ZOOM = 16;
const canvas = byId("canvas");

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export const camera = {
  sides: [1, 1], // the image's width and height
  zoom: 1,
  centre: [0, 0],
  onzoom() {},

  reset({ width, height }) {
    Object.assign(this, { sides: [width, height], zoom: 1 });
  },

  /** Half the width and half the height in view. */
  get reach() {
    return this.sides.map((side) => side / this.zoom / 2);
  },

  /** Show what `zoom` and `centre` ask for, without leaving the image. */
  look() {
    const { reach, sides } = this;
    this.centre = this.centre.map((at, axis) => clamp(at, reach[axis], sides[axis] - reach[axis]));
    const corner = this.centre.map((at, axis) => at - reach[axis]);
    canvas.firstChild.setAttribute("viewBox", [...corner, 2 * reach[0], 2 * reach[1]].join(" "));
    canvas.classList.toggle("zoomed", this.zoom > 1);
  },

  zoomBy(factor, fixed = this.centre) {
    const next = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.centre = this.centre.map(
      (at, axis) => fixed[axis] + ((at - fixed[axis]) * this.zoom) / next,
    );
    this.zoom = next;
    this.look();
    if (next > 1) this.onzoom();
  },

  pan(by) {
    this.centre = this.centre.map((at, axis) => at + by[axis]);
    this.look();
  },

  /** Pan no further than it takes to have a point well in view. */
  follow(point) {
    const within = this.reach.map((length) => length / 2);
    this.centre = this.centre.map((at, axis) =>
      clamp(at, point[axis] - within[axis], point[axis] + within[axis]),
    );
    this.look();
  },

  /** The point of the image that lies under a point of the screen. */
  inImage(point) {
    const { x, y } = new DOMPoint(...point).matrixTransform(
      canvas.firstChild.getScreenCTM().inverse(),
    );
    return [x, y];
  },
};
