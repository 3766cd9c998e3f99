// Each stage's picture as an SVG. All are drawn in the pixels of the full-size image, which undoes
// the pipeline's squashing and lets one zoom, border and box serve them all.

import { html, svg } from "./dom.js";

export const STAGES = [
  {
    name: "Original",
    picture: "original",
    about: "The image, with the border that the model found. Check that it follows the lesion.",
  },
  {
    name: "Normalized",
    picture: "normalized",
    about: "Reduced, with black edges trimmed and the light's colour evened out.",
  },
  {
    name: "First contour",
    picture: "normalized",
    start: true,
    about: "The dashed line is where the active contour (the snake) started.",
  },
  {
    name: "Final contour",
    picture: "normalized",
    border: true,
    about: "Where the snake came to rest.",
  },
  { name: "Mask", picture: "mask", about: "What counts as lesion, in white." },
  {
    name: "Hairs",
    picture: "hair",
    about: "The hairs found, in white. All black means that none was found.",
  },
  {
    name: "Inpainted",
    picture: "inpainted",
    about: "The hairs, painted over from the skin around them.",
  },
  {
    name: "Model input",
    picture: "crop",
    about: "All that the classifier saw: the lesion and a margin of skin.",
  },
];

const MAP_SIDE = 128; // px
// From least to most attention, as in the legend in viewer.css. Lightness rises with it.
const RAMP = ["#1a0b4b99", "#3b528b8c", "#21918c80", "#5ec96280", "#fde72599"];

export const rectangle = ([left, top, right, bottom]) => ({
  x: left,
  y: top,
  width: right - left,
  height: bottom - top,
});

export const whole = ({ mask }) => [0, 0, mask.width, mask.height];

/** The box that a stage's picture covers. */
function extent(answer, { picture }) {
  if (picture === "original") return whole(answer);
  return picture === "crop" ? answer.explanation.window : answer.explanation.frame;
}

/** `sharp` is the URL of a better copy of the original. `others` outlines the other lesions. */
export function scene(answer, stage, { border = true, attention, box, others, sharp } = {}) {
  const { explanation } = answer;
  const covered = extent(answer, stage);
  return frame(
    covered,
    placed(explanation.pictures[stage.picture], covered, "picture"),
    sharp && stage.picture === "original" && placed(sharp, covered, "sharp"),
    attention && placed(heatMap(explanation.attention), explanation.window, "attention"),
    box && svg("rect", { class: "chosen", ...rectangle(box) }),
    stage.start && contour(explanation.first_contour, "start"),
    (border || stage.border) && contour(explanation.final_contour, "contour"),
    others && answer.other_lesions.map((other, at) => outline(other, at, answer.mask)),
  );
}

/** A picture alone, stretched over the pixels of an answer's image. */
export const plain = (href, answer) => frame(whole(answer), placed(href, whole(answer), "picture"));

function frame(box, ...layers) {
  const viewBox = Object.values(rectangle(box)).join(" ");
  return svg("svg", { class: "scene", viewBox, "aria-hidden": true }, ...layers);
}

const placed = (href, box, name) =>
  svg("image", { href, class: name, preserveAspectRatio: "none", ...rectangle(box) });

function contour(corners, kind) {
  // A contour counts from the first pixel's centre, and SVG from its corner.
  const points = corners.map(([x, y]) => `${x + 0.5},${y + 0.5}`).join(" ");
  return ["halo", kind].map((name) => svg("polygon", { class: name, points }));
}

/** The answer's own lesion is A, so the others begin at B. */
export const letter = (at) => String.fromCharCode(66 + at);

function outline({ box }, at, { width, height }) {
  const size = Math.max(width, height) / 25;
  const corner = {
    x: box[0] + size / 5,
    y: box[1] + size,
    "font-size": size,
    "stroke-width": size / 5,
  };
  const lines = ["halo", "other"].map((name) => svg("rect", { class: name, ...rectangle(box) }));
  return svg("g", {}, lines, svg("text", corner, letter(at)));
}

const canvas = (width, height) => html("canvas", { width, height }).getContext("2d");

/** The cells, smoothed, then coloured from this image's least to its most. */
function heatMap(rows) {
  const cells = rows.flat();
  const least = Math.min(...cells);
  const range = Math.max(...cells) - least || 1;
  const grey = cells.flatMap((cell) => [(255 * (cell - least)) / range, 0, 0, 255]);
  const coarse = canvas(rows[0].length, rows.length);
  coarse.putImageData(new ImageData(new Uint8ClampedArray(grey), rows[0].length), 0, 0);

  const ramp = canvas(256, 1);
  const gradient = ramp.createLinearGradient(0, 0, 256, 0);
  RAMP.forEach((colour, at) => gradient.addColorStop(at / (RAMP.length - 1), colour));
  ramp.fillStyle = gradient;
  ramp.fillRect(0, 0, 256, 1);
  const colours = new Uint32Array(ramp.getImageData(0, 0, 256, 1).data.buffer);

  const fine = canvas(MAP_SIDE, MAP_SIDE);
  fine.imageSmoothingQuality = "high";
  fine.drawImage(coarse.canvas, 0, 0, MAP_SIDE, MAP_SIDE);
  const map = fine.getImageData(0, 0, MAP_SIDE, MAP_SIDE);
  const pixels = new Uint32Array(map.data.buffer);
  pixels.forEach((_, at) => (pixels[at] = colours[map.data[4 * at]]));
  fine.putImageData(map, 0, 0);
  return fine.canvas.toDataURL();
}
