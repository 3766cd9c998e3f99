"""What two visits' pictures of one lesion show. It never changes either one's risk band."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from dermacaps.assessment import Assessment
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.decode import Source
from dermacaps.geometry.arrays import Contour, Image
from dermacaps.lesion import change
from dermacaps.lesion.alignment import align
from dermacaps.runtime.threads import together
from dermacaps.stages.normalize import resize

_SIDE = 640  # px of the longer side, at most, at which the pictures are compared
_SHAPE = ("asymmetry", "convexity", "irregularity_index")


@dataclass(frozen=True)
class FollowUp:
    """Two assessments, and how the later lesion differs. No change here rules out cancer."""

    before: Assessment
    after: Assessment
    transform: np.ndarray  # (2, 3), from the later image's full-size pixels to the earlier's
    area_ratio: change.Ratio | None  # None where the skin gave no scale, or the lesion is cut off
    shape_change: dict[str, float]  # of the descriptors, later less earlier
    colour_change: dict[str, float] | None  # see `change.Change`
    aligned: Image = field(repr=False)  # the later picture in the earlier's frame, perhaps reduced


def follow(
    before: Source, after: Source, assess: Callable[[Source], Assessment], threads: int = 1
) -> FollowUp:
    """Assess and compare two pictures. An `ImageError` says which of them it is about."""
    images = {"earlier": before, "later": after}

    def assessed(visit: str) -> Assessment:
        try:
            return assess(images[visit])
        except ImageError as error:
            raise ImageError(error.code, f"The {visit} picture: {error.message}") from None

    earlier, later = together(assessed, list(images), threads)
    return compare_visits(earlier, later, threads)


def compare_visits(before: Assessment, after: Assessment, threads: int = 1) -> FollowUp:
    """Raises `ImageError` if the two pictures cannot be aligned."""
    (earlier, first, shrink), (later, second, other) = _reduced(before), _reduced(after)
    if (found := align((earlier, later), (first, second), threads)) is None:
        raise ImageError(
            ErrorCode.NOT_ALIGNED,
            "The two pictures cannot be aligned. Check that they show the same lesion, with some "
            "skin around it. A lesion that has changed much may not align either.",
        )
    aligned = cv2.warpAffine(later, found.transform, earlier.shape[1::-1], flags=cv2.INTER_CUBIC)
    moved = cv2.transform(second[None], found.transform)[0]
    changed = change.compare((earlier, aligned), (first, moved), threads)
    old, new = vars(before.descriptors), vars(after.descriptors)
    return FollowUp(
        before=before,
        after=after,
        transform=found.transform * [other, other, 1] / shrink,
        area_ratio=changed.area_ratio if found.by_skin else None,
        shape_change={name: round(new[name] - old[name], 3) for name in _SHAPE},
        colour_change=changed.colour,
        aligned=aligned,
    )


def _reduced(assessment: Assessment) -> tuple[Image, Contour, float]:
    """Its picture and its contour at `_SIDE` pixels or fewer, and the zoom that took them there."""
    zoom = min(1.0, _SIDE / max(assessment.width, assessment.height))
    width, height = (max(1, round(side * zoom)) for side in (assessment.width, assessment.height))
    return resize(assessment.trace.original, (width, height)), assessment.contour * zoom, zoom
