"""How a lesion's area and colour differ between two pictures that have been aligned."""

from dataclasses import dataclass

import cv2
import numpy as np

from dermacaps.geometry.arrays import Contour, Image, Mask
from dermacaps.geometry.masks import fill
from dermacaps.runtime.threads import together
from dermacaps.stages.normalize import lit

# Lengths are in lesion radii. Tuned on pairs of one lesion's pictures in HAM10000's `val`.
_REACH = 0.1  # beyond both borders, within which pigment counts
_SKIN = 0.3  # the width of the ring beyond that, which shows the skin's colour
_BLUR = 0.04
_DEPTH = 0.8  # the quantile of its pigment that is a lesion's depth; the median rises with growth
_EDGE = (0.2, 0.45)  # shares of that depth between which a pixel goes from skin to lesion
_LEAST_SEEN = 0.98  # of the lesion, in both pictures
_NOISE = 0.11  # the logarithm of a ratio that 95% of unchanged lesions stay within


@dataclass(frozen=True)
class Ratio:
    """The later area over the earlier, with a 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Change:
    area_ratio: Ratio | None  # None if a picture lacks a part of the lesion, or all its skin
    colour: dict[str, float] | None  # CIELAB, later less earlier, each against its own skin


def compare(
    pictures: tuple[Image, Image], contours: tuple[Contour, Contour], threads: int = 1
) -> Change:
    """Both pictures and contours are in one frame, and black where a picture shows nothing.

    The area is that of the pigment, by one rule for both. The borders only say where to look, as
    two borders of an unchanged lesion often differ by a third.
    """
    height, width = pictures[0].shape[:2]
    first, second = (fill(contour, width, height) > 0 for contour in contours)
    radius = np.sqrt(max((first | second).sum(), 1) / np.pi)
    away = cv2.distanceTransform((~(first | second)).view(np.uint8), cv2.DIST_L2, 3) / radius
    seen: Mask = (lit(pictures[0]) > 0) & (lit(pictures[1]) > 0) | (first & second)
    core, near, ring = (
        first & second,
        seen & (away <= _REACH),
        seen & (abs(away - _REACH - _SKIN / 2) < _SKIN / 2),
    )
    areas = [cv2.contourArea(contour) for contour in contours]
    whole = min((first & seen).sum() / max(areas[0], 1), (second & seen).sum() / max(areas[1], 1))
    if whole < _LEAST_SEEN or not (core.any() and ring.any()):
        return Change(None, None)

    def measure(picture: Image) -> tuple[float, np.ndarray]:
        """Its area of pigment, and the lesion's colour less the skin's."""
        lab = cv2.cvtColor(picture.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
        skin = _median(lab, ring)
        contrast = _median(lab, core) - skin
        along = np.r_[contrast, -skin @ contrast] / max(contrast @ contrast, 1e-6)
        depth = cv2.transform(lab, along[None]) * seen
        smooth = cv2.GaussianBlur(depth, (0, 0), _BLUR * radius)
        shares = smooth[near] / max(np.quantile(smooth[core], _DEPTH), 1e-6)
        return np.interp(shares, _EDGE, (0, 1)).sum() + 1, contrast

    pigment, contrasts = zip(*together(measure, pictures, threads), strict=True)
    value = pigment[1] / pigment[0]
    ratio = Ratio(*(round(float(value * np.exp(k * _NOISE)), 3) for k in (0, -1, 1)))
    colour = (contrasts[1] - contrasts[0]).astype(float).round(1).tolist()
    return Change(ratio, dict(zip(("lightness", "redness", "yellowness"), colour, strict=True)))


def _median(picture: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Of each channel. Taken from planes, it is several times as fast."""
    return np.array([np.median(plane[part]) for plane in cv2.split(picture)])
