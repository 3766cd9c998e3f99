"""Laying one picture of a lesion over another, by the skin's own marks.

Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60, 91 (2004).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dermacaps.geometry.arrays import Contour, Image, Mask
from dermacaps.geometry.masks import fill
from dermacaps.runtime.threads import together
from dermacaps.stages.normalize import lit, resize

# Tuned on pairs of HAM10000's `val` images. Lengths are shares of a picture's longer side.
_PASSES = ((360, 1000), (480, 1500))  # that side in pixels, and the marks that are described
_RATIO = 0.85  # of the best match's distance to the next one's, at most
_TOLERANCE = 1 / 120  # by which a match may miss, as skin stretches under the glass
_LEAST_MATCHES, _LEAST_ON_SKIN = 9, 6
_LEAST_SPREAD = 0.025  # of the matches, along their narrower axis; a ruler's ticks have less
_MOST_ZOOM = 4.0
_MARGIN = 0.031  # around a lesion; a mark nearer than this may move as it grows


@dataclass(frozen=True)
class Alignment:
    transform: np.ndarray  # (2, 3): a turn, a zoom and a shift, from the later picture's pixels
    by_skin: bool  # the skin alone fixed it, so its zoom owes nothing to the lesion's size


def align(
    pictures: tuple[Image, Image], contours: tuple[Contour, Contour], threads: int = 1
) -> Alignment | None:
    """The later picture onto the earlier, with each one's contour in its own pixels; or None.

    A quick pass serves most pairs. The rest get one that finds finer marks, in twice the time.
    """

    def attempt(side: int, count: int) -> Alignment | None:
        marks = together(
            lambda k: _Marks.of(pictures[k], contours[k], side, count), (0, 1), threads
        )
        return _aligned(marks[0], marks[1], side)

    quick = attempt(*_PASSES[0])
    return quick if quick and quick.by_skin else attempt(*_PASSES[1]) or quick


def _aligned(earlier: "_Marks", later: "_Marks", side: int) -> Alignment | None:
    if min(len(earlier.points), len(later.points)) < _LEAST_MATCHES:
        return None
    # One match for each place, or many could agree on shrinking the picture to a point.
    matches = _matches(later.descriptors, earlier.descriptors)
    places = map(tuple, earlier.points[matches[:, 1]].round())
    pairs = dict(zip(places, matches, strict=True))
    source, target = np.array(list(pairs.values()), int).reshape(-1, 2).T
    on_skin = later.on_skin[source] & earlier.on_skin[target]
    points = later.points[source], earlier.points[target]
    by_all = _fit(*points, _LEAST_MATCHES, side)
    # Once the pictures are known to match, a few marks are enough to give the skin's own zoom.
    least = _LEAST_MATCHES if by_all is None else _LEAST_ON_SKIN
    by_skin = _fit(points[0][on_skin], points[1][on_skin], least, side)
    if (transform := by_all if by_skin is None else by_skin) is None:
        return None
    linear, shift = transform[:, :2] * later.zoom, transform[:, 2]
    return Alignment(np.c_[linear, shift] / earlier.zoom, by_skin is not None)


@dataclass(frozen=True)
class _Marks:
    points: np.ndarray  # (marks, 2), in the reduced picture
    descriptors: np.ndarray
    on_skin: np.ndarray
    zoom: float  # from the picture's pixels to the reduced picture's

    @classmethod
    def of(cls, picture: Image, contour: Contour, side: int, count: int) -> "_Marks":
        zoom = side / max(picture.shape)
        width, height = (max(16, round(length * zoom)) for length in picture.shape[1::-1])
        small = resize(picture, (width, height))
        margin = np.ones((round(_MARGIN * side),) * 2, np.uint8)
        grey = cv2.createCLAHE(4.0, (4, 4)).apply(cv2.extractChannel(small, 1))
        # A round field's rim is the camera's, and the same for every lesion.
        sift = cv2.SIFT.create(count, contrastThreshold=0.02)
        marks, descriptors = sift.detectAndCompute(grey, cv2.erode(lit(small), margin))
        points = np.array([mark.pt for mark in marks], np.float32).reshape(-1, 2)
        lesion: Mask = cv2.dilate(fill(contour * zoom, width, height), margin, iterations=1)
        columns, rows = points.astype(int).T
        return cls(points, descriptors, lesion[rows, columns] == 0, zoom)


def _matches(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """(matches, 2) rows of descriptors that pass Lowe's ratio test, with the closest pair last.

    As one matrix product, it takes a fraction of the time of OpenCV's matcher.
    """
    squared = (ours**2).sum(1)[:, None] + (theirs**2).sum(1) - 2 * ours @ theirs.T
    rows, nearest = np.arange(len(ours)), squared.argmin(1)
    least = squared[rows, nearest]
    squared[rows, nearest] = np.inf
    kept = np.flatnonzero(least < _RATIO**2 * squared.min(1))
    return np.c_[rows, nearest][kept[np.argsort(-least[kept], kind="stable")]]


def _fit(source: np.ndarray, target: np.ndarray, least: int, side: int) -> np.ndarray | None:
    if len(source) < least:
        return None
    transform, agreeing = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=_TOLERANCE * side
    )
    if transform is None or agreeing.sum() < least:
        return None
    spread = np.sqrt(max(np.linalg.eigvalsh(np.cov(target[agreeing.ravel() > 0].T))[0], 0))
    is_plausible = 1 / _MOST_ZOOM < np.hypot(*transform[0, :2]) < _MOST_ZOOM
    return transform if is_plausible and spread >= _LEAST_SPREAD * side else None
