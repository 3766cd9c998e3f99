// The file's own pixels, for zooming. An answer holds only a reduced copy of a large image.

import { picture } from "./api.js";
import { html } from "./dom.js";

const GRID = 24; // cells a side, at which a file is compared with the service's copy
const MOST_DIFFERENCE = 4; // of 255 levels, on average

const loaded = (src) => {
  const image = html("img", { src });
  return image.decode().then(() => image);
};

function cells(image) {
  // In two steps, as one would pick single pixels out of a large image.
  const [medium, small] = [10 * GRID, GRID].map((side) =>
    html("canvas", { width: side, height: side }).getContext("2d", { willReadFrequently: true }),
  );
  medium.imageSmoothingQuality = small.imageSmoothingQuality = "high";
  medium.drawImage(image, 0, 0, 10 * GRID, 10 * GRID);
  small.drawImage(medium.canvas, 0, 0, GRID, GRID);
  return small.getImageData(0, 0, GRID, GRID).data.filter((_, at) => at % 4 < 3);
}

/** A browser may turn or colour a file otherwise than the service, and the border would be off. */
function isAlike(image, preview, { width, height }) {
  if (image.naturalWidth !== width || image.naturalHeight !== height) return false;
  const [ours, theirs] = [cells(image), cells(preview)];
  const difference = ours.reduce((sum, level, at) => sum + Math.abs(level - theirs[at]), 0);
  return difference / ours.length <= MOST_DIFFERENCE;
}

/**
 * The sharpest copy of a view, as a decoded image: the file itself if the browser shows it as the
 * service does, and otherwise the service's. The caller revokes its URL.
 */
export async function sharpest(view, signal) {
  const { mask, explanation } = view.answer;
  const preview = await loaded(explanation.pictures.original);
  const url = URL.createObjectURL(view.file);
  const own = await loaded(url).catch(() => null);
  if (own && isAlike(own, preview, mask)) return own;
  URL.revokeObjectURL(url);
  if (preview.naturalWidth === mask.width) return preview;
  return loaded(URL.createObjectURL(await picture(view, signal)));
}
