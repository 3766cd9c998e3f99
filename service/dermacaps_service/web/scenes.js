// Each stage's picture as an SVG. All are drawn in the pixels of the full-size image, which undoes
// the pipeline's squashing and lets one zoom, border and box serve them all.

import { html, svg } from "./dom.js";

export const STAGES = [
  { name: "Original", picture: "original", border: true, about: "The image, with the border that the model found. Check that it follows the lesion." },
  { name: "Normalized", picture: "normalized", about: "Reduced, with black edges trimmed and the light's colour evened out." },
  { name: "First contour", picture: "normalized", line: "first_contour", about: "Where the active contour (the snake) started." },
  { name: "Final contour", picture: "normalized", line: "final_contour", about: "Where the snake came to rest." },
  { name: "Mask", picture: "mask", about: "What counts as lesion, in white." },
  { name: "Hairs", picture: "hair", about: "The hairs found, in white. All black means that none was found." },
  { name: "Inpainted", picture: "inpainted", about: "The hairs, painted over from the skin around them." },
  { name: "Model input", picture: "crop", about: "All that the classifier saw: the lesion and a margin of skin." },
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

/** The box that a stage's picture covers. */
export function extent({ mask, explanation }, { picture }) {
  if (picture === "original") return [0, 0, mask.width, mask.height];
  return picture === "crop" ? explanation.window : explanation.frame;
}

export function scene(answer, stage, { border = true, attention = false, box = null } = {}) {
  const { explanation } = answer;
  const covered = extent(answer, stage);
  const line = stage.line ?? (stage.border && border && "final_contour");
  return svg(
    "svg",
    { class: "scene", viewBox: Object.values(rectangle(covered)).join(" "), "aria-hidden": true },
    placed(explanation.pictures[stage.picture], covered, "picture"),
    attention && placed(heatMap(explanation.attention), explanation.window, "attention"),
    box && svg("rect", { class: "chosen", ...rectangle(box) }),
    line && contour(explanation[line]),
  );
}

const placed = (href, box, name) =>
  svg("image", { href, class: name, preserveAspectRatio: "none", ...rectangle(box) });

function contour(corners) {
  // A contour counts from the first pixel's centre, and SVG from its corner.
  const points = corners.map(([x, y]) => `${x + 0.5},${y + 0.5}`).join(" ");
  return ["halo", "contour"].map((name) => svg("polygon", { class: name, points }));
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
