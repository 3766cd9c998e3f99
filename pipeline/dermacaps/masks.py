"""Between contours, masks and PNG files."""

import cv2
import numpy as np

from dermacaps.arrays import Box, Contour, Mask

_FRACTION_BITS = 4  # fillPoly takes fixed-point coordinates


def fill(contour: Contour, width: int, height: int) -> Mask:
    """The pixels inside a contour and those that it passes through: always one region."""
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(
        mask, [np.rint(contour * 2**_FRACTION_BITS).astype(np.int32)], 255, shift=_FRACTION_BITS
    )
    return mask


def place(contour: Contour, size: int, frame: Box) -> Contour:
    """A contour on a square image, in the pixels of the image whose `frame` was squashed to it."""
    corner, far = np.array(frame, np.float32).reshape(2, 2)
    return (contour + 0.5) * (far - corner) / size + corner - 0.5


def encode_png(mask: Mask) -> bytes:
    """8-bit greyscale: from a 1-bit file, Pillow would give True in place of 255."""
    unfiltered = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]  # faster here, and smaller
    return cv2.imencode(".png", mask, unfiltered)[1].tobytes()
