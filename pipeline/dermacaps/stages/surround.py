"""What in a file is not skin: borders, bars and round fields, and the seams of a collage.

Lengths are in decoded pixels, and rectangles are left, top, right and bottom.
"""

from typing import TypeAlias

import cv2
import numpy as np

from dermacaps.geometry.arrays import Image, Mask
from dermacaps.stages.normalize import BLACK, lit

Rectangle: TypeAlias = tuple[int, int, int, int]

_LEAST_LIT = 0.1  # of the best-lit line: a line with less, such as a caption's, is border
_LEAST_RUN = 0.25  # of the longest run of lit lines: a shorter one is a toolbar's row of icons
_LEAST_SIDE = 32  # a smaller lit part is a speck in a dark frame, not a field of view
_LAYERS = 3  # surrounds within surrounds, such as a status bar, a page and a white field
# These were tuned so that next to none of the training data's `val` images has a surround or seam.
_RINGING = 5  # grey levels by which JPEG disturbs a flat colour beside an edge
_LEAST_SURROUND = 0.004  # of the image's area
_LEAST_FLAT = 0.7  # of a surround, within a grey level of its colour
_LEAST_STEP = 14  # grey levels, from a surround to the picture beside it
_LEAST_FIELD = 0.65  # of the shorter side
_RECTANGULAR = 0.95  # the share of its frame that a rectangle fills, less its blackened rim
_SKIN_REDNESS = 20  # grey levels of red over blue; so warm a flat area may be smooth skin
_RIM = np.ones((5, 5), np.uint8)  # where the two are mixed
_LEAST_PANEL = 0.2  # of the side that a seam divides
_SEAM_LINES = 64  # that are sampled across a seam
_SEAM_STEP = 6  # grey levels
_GUTTER_STEP = 50  # grey levels; with such a step, even a thin line is a seam
_BESIDE = 12  # columns on each side, whose steps are the usual ones
_SEAM_RATIO = 3.5  # of that step to the usual one beside it


def trim(image: Image) -> tuple[Image, Rectangle]:
    """The picture within any flat surround, and its place. What is left of one becomes black."""
    left = top = 0
    for _ in range(_LAYERS):
        painted = _blackened(image)
        x, y, right, bottom = lit_frame(painted)
        if painted is not image and not _is_a_picture(painted[y:bottom, x:right], image):
            painted, (x, y, right, bottom) = image, lit_frame(image)
        done = painted is image and (right - x, bottom - y) == image.shape[1::-1]
        image, left, top = painted[y:bottom, x:right], left + x, top + y
        if done:
            break
    return image, (left, top, left + image.shape[1], top + image.shape[0])


def lit_frame(image: Image) -> Rectangle:
    """What remains when black borders are trimmed."""
    height, width = image.shape[:2]
    edges = (image[:1], image[-1:], image[:, :1], image[:, -1:])
    if all(lit(edge).mean() > 255 * _LEAST_LIT for edge in edges):
        return 0, 0, width, height
    bright = lit(image)
    left, right = _extent(cv2.reduce(bright, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel())
    top, bottom = _extent(cv2.reduce(bright, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel())
    if min(right - left, bottom - top) < _LEAST_SIDE:
        return 0, 0, width, height
    return left, top, right, bottom


def split(image: Image) -> list[Rectangle]:
    """The two sides of a straight seam that runs right across an image, or none."""
    height, width = image.shape[:2]
    (upright, x), (level, y) = _seam(image), _seam(image.swapaxes(0, 1))
    if max(upright, level) < _SEAM_RATIO:
        return []
    if upright >= level:
        return [(0, 0, x, height), (x, 0, width, height)]
    return [(0, 0, width, y), (0, y, width, height)]


def _is_a_picture(part: Image, whole: Image) -> bool:
    """Whether it is a rectangle or a wide round field, and not a lesion on overexposed skin."""
    is_wide = min(part.shape[:2]) >= _LEAST_FIELD * min(whole.shape[:2])
    return is_wide or bool(lit(part).mean() > 255 * _RECTANGULAR)


def _extent(counts: np.ndarray) -> tuple[int, int]:
    """From the first to the last long run of lit lines."""
    is_lit = counts >= _LEAST_LIT * counts.max()
    runs = np.flatnonzero(np.diff(is_lit, prepend=False, append=False)).reshape(-1, 2)
    lengths = runs[:, 1] - runs[:, 0]
    runs = runs[lengths >= _LEAST_RUN * lengths.max()]
    return int(runs[0, 0]), int(runs[-1, 1])


def _blackened(image: Image) -> Image:
    """A copy in which each flat area that reaches a corner and ends abruptly is black.

    Where there is none, the image itself.
    """
    height, width = image.shape[:2]
    for x, y in ((0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)):
        colour = image[y, x].astype(int)
        corner = image[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3]
        is_flat, is_warm = np.abs(corner - colour).max() <= 1, colour[0] - colour[2] > _SKIN_REDNESS
        if colour.max() <= BLACK or is_warm or not is_flat:
            continue
        image = np.ascontiguousarray(image)
        alike = cv2.inRange(image, colour - _RINGING, colour + _RINGING)
        if (area := cv2.floodFill(alike, None, (x, y), (1,))[0]) < _LEAST_SURROUND * alike.size:
            continue
        inside: Mask = (alike == 1) * np.uint8(255)
        if (
            cv2.countNonZero(inside & cv2.inRange(image, colour - 1, colour + 1))
            < _LEAST_FLAT * area
        ):
            continue
        covered: Mask = cv2.dilate(inside, _RIM)
        beside = image[(cv2.dilate(covered, _RIM) ^ covered) > 0]
        if beside.size and np.median(np.abs(beside - colour).max(1)) >= _LEAST_STEP:
            image = cv2.copyTo(image, ~covered, np.zeros_like(image))
    return image


def _seam(image: Image) -> tuple[float, int]:
    """How far the strongest step between two columns stands out, and the column after it."""
    height, width = image.shape[:2]
    margin = max(round(width * _LEAST_PANEL), _LEAST_SIDE)
    if width <= 2 * margin + 2:  # a step spans two columns
        return 0, 0
    lines = image[
        np.linspace(0, height - 1, _SEAM_LINES).astype(int), margin - _BESIDE : _BESIDE - margin
    ]
    # Two columns apart, as reducing an image blurs a seam. A hair or a ruler's line is as abrupt,
    # but ten columns apart the skin is the same again.
    differences = _differences(lines, 2)
    if np.count_nonzero(differences < _SEAM_STEP, 0).min() > _SEAM_LINES // 4:
        return 0, 0  # as nearly always, and known without sorting
    near, far = _steps(differences), np.pad(_steps(_differences(lines, 10)), 4)
    steps = np.where(near >= _GUTTER_STEP, near, np.minimum(near, far))
    at = _BESIDE + int(steps[_BESIDE:-_BESIDE].argmax())
    usual = min(np.median(near[at - _BESIDE : at - 2]), np.median(near[at + 3 : at + _BESIDE + 1]))
    ratio = steps[at] / max(usual, 1) if steps[at] >= _SEAM_STEP else 0
    return float(ratio), margin - _BESIDE + at + 1 + int(near[at + 1] > near[at - 1])


def _differences(lines: Image, apart: int) -> np.ndarray:
    """Each pixel's from a later one in its line, in the channel that differs most."""
    return np.maximum.reduce(cv2.split(cv2.absdiff(lines[:, apart:], lines[:, :-apart])))


def _steps(differences: np.ndarray) -> np.ndarray:
    """For each column, the difference that three lines in four reach."""
    return np.sort(differences, 0, kind="stable")[len(differences) // 4]
