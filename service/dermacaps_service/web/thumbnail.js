// Small copies, so that a long list does not keep every preview decoded.

import { html, icon } from "./dom.js";

const SIDE = 96; // px
const drawn = new WeakMap(); // by answer

/** A new canvas with the middle of a case's first picture, or an icon if it has no result. */
export function thumbnail({ result }) {
  if (!result) return icon("image");
  const { answer } = result.views.find((view) => view.answer);
  if (!drawn.has(answer)) drawn.set(answer, reduce(answer.explanation.pictures.original));
  const canvas = square();
  drawn.get(answer).then((small) => canvas.getContext("2d").drawImage(small, 0, 0));
  return canvas;
}

const square = () => html("canvas", { width: SIDE, height: SIDE });

async function reduce(src) {
  const image = await new Promise((resume) =>
    html("img", { src, onload: ({ target }) => resume(target) }),
  );
  const side = Math.min(image.width, image.height);
  const middle = [(image.width - side) / 2, (image.height - side) / 2, side, side];
  const context = square().getContext("2d");
  context.imageSmoothingQuality = "high";
  context.drawImage(image, ...middle, 0, 0, SIDE, SIDE);
  return context.canvas;
}
