"""Hair detection and inpainting.

A hair is a thin, dark line that runs on in one direction. Pigment network, dots and streaks are
as thin but turn or end sooner, and vessels are not dark in the red channel. Sizes are in pixels
of a 224 px working image. Thresholds were tuned on HAM10000's `val` images with drawn hair.
"""

import cv2
import numpy as np

from dermacaps.arrays import Image, Mask

_WIDEST = np.ones((7, 7), np.uint8)
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LENGTH = 15
_DIRECTIONS = 12
_LINE_DEPTH = 14  # grey levels by which a hair is darker than its sides, all along its length
_PIXEL_DEPTH = 8  # grey levels by which each of its pixels is
_FILL_WINDOWS = (3, 9)  # the wide one serves where the narrow one holds only hair


def _line(angle: float) -> np.ndarray:
    reach = _LENGTH // 2
    steps = np.linspace(-reach, reach, _LENGTH)
    x, y = (np.rint(steps * f(angle)).astype(int) + reach for f in (np.cos, np.sin))
    kernel = np.zeros((_LENGTH, _LENGTH), np.uint8)
    kernel[y, x] = 1
    return kernel


_LINES = [_line(np.pi * (k + 0.5) / _DIRECTIONS) for k in range(_DIRECTIONS)]


def detect(image: Image) -> Mask:
    depth = cv2.morphologyEx(cv2.extractChannel(image, 0), cv2.MORPH_BLACKHAT, _WIDEST)
    slack = cv2.dilate(depth, _CROSS)  # lets a straight probe follow a curved hair
    along = np.stack([cv2.morphologyEx(slack, cv2.MORPH_OPEN, line) for line in _LINES])
    # A mesh lets the probe through in every direction, and a hair in few.
    lines = along.max(0) - cv2.blur(along.min(0), (5, 5)).clip(None, along.max(0))
    hair = (lines >= _LINE_DEPTH) & (depth >= _PIXEL_DEPTH)
    return cv2.dilate(hair.view(np.uint8) * np.uint8(255), _CROSS)


def inpaint(image: Image, hair: Mask) -> Image:
    """Replace hair by the mean of the skin around it, in a time that no amount of hair changes."""
    holes = np.flatnonzero(hair)
    if not holes.size:
        return image
    known = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)  # alpha counts the pixels in a sum
    known.reshape(-1, 4)[holes] = 0
    sums = 1e-6 * np.c_[image.reshape(-1, 3)[holes], np.full(holes.size, 255)].astype(np.float32)
    for window in _FILL_WINDOWS:
        total = cv2.boxFilter(known, cv2.CV_16U, (window, window), normalize=False)
        sums += total.reshape(-1, 4)[holes] * np.float32(window**-3)
    filled = image.copy()
    filled.reshape(-1, 3)[holes] = np.rint(255 * sums[:, :3] / sums[:, 3:])
    return filled
