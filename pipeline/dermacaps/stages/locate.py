"""From a file to the borders of its lesions: the stages that serving and training start with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dermacaps.bundle import Preprocessing
from dermacaps.formats.decode import Decoded, Source, decode
from dermacaps.geometry.arrays import Box, Contour, Image, Mask
from dermacaps.runtime.sessions import Graph
from dermacaps.runtime.stopwatch import Stopwatch
from dermacaps.stages import framing, guide, hair, snake, threshold
from dermacaps.stages.framing import View

_LEAST_OVERLAP = 0.3  # of a box or a region, whichever is smaller, for the box to choose it
_LEAST_AREA = 0.01  # of the frame; a smaller lesion in a box is outlined from closer
# In a picture with no lesion, the guide still outlines something: mostly fainter or wider than in
# the faint lesions of `val`.
_FAINTEST = 0.85  # its mean probability
_WIDEST = 0.6  # of the frame


@dataclass(frozen=True)
class Located:
    """A lesion in its picture. Arrays and the contour are at the working size."""

    decoded: Decoded
    view: View
    region: guide.Region
    contour: Contour
    hair: Mask
    inpainted: Image
    unconfirmed: bool = False  # only a box, and not the whole picture, says that a lesion is here


def locate(
    image: Source,
    settings: Preprocessing,
    network: Graph | None,
    box: Box | None = None,
    clock: Stopwatch | None = None,
) -> list[Located]:
    """Decode, normalize, outline and clear of hair. Without a guide `network`, it is unguided.

    It gives at least one lesion, each picture's clearest first; or the one that a `box` chooses.
    """
    clock = clock or Stopwatch()
    decoded = decode(image, framing.least_side(settings, box))
    clock.lap("decode")
    views = framing.views(decoded, settings, split=settings.most_lesions > 1)
    clock.lap("normalize")

    def evidence(view: View) -> np.ndarray:
        if network:
            posed = view.pose.apply(view.normalized)
            return view.pose.undo(guide.evidence_from(network, posed, settings.guide_size))
        return threshold.evidence_from_pigment(view.normalized)

    unconfirmed = False
    if box is None:
        found = [(view, guide.lesions(evidence(view))) for view in views]
        chosen = [(view, regions[0]) for view, regions in found]
        chosen += [(view, region) for view, regions in found for region in regions[1:]]
    else:
        view = framing.holding(box, views, decoded)
        view, region, unconfirmed = _in_box(box, view, evidence, settings)
        chosen = [(view, region)]
    clock.lap("guide")

    lesions = []
    for view, region in chosen[: settings.most_lesions]:
        normalized = view.normalized
        forces = snake.GUIDED if network else snake.UNGUIDED
        contour = snake.evolve(normalized, region.contour, region.evidence, forces)
        clock.lap("snake")
        hairs = hair.detect(normalized)
        inpainted = hair.inpaint(normalized, hairs)
        clock.lap("hair")
        lesions.append(Located(decoded, view, region, contour, hairs, inpainted, unconfirmed))
    return lesions


def _in_box(
    box: Box, view: View, evidence: Callable[[View], np.ndarray], settings: Preprocessing
) -> tuple[View, guide.Region, bool]:
    """The lesion that a box chooses, its view, and whether the whole picture lacks it.

    The whole picture comes first, as the border may run on beyond the box.
    """
    whole = evidence(view)
    region = guide.choose(whole, view.shares(box))
    is_plausible = region.fits_box or (region.confidence >= _FAINTEST and region.area < _WIDEST)
    is_lesion = region.is_clear or (is_plausible and _is_first(region, whole))
    confirmed = is_lesion and region.overlap >= _LEAST_OVERLAP
    if confirmed and region.is_clear and region.area >= _LEAST_AREA:
        return view, region, False
    closer = framing.magnify(view, box, settings)
    magnified = guide.choose(evidence(closer), closer.shares(box))
    if confirmed and not magnified.fits_box:
        return view, region, False
    return closer, magnified, not confirmed


def _is_first(region: guide.Region, evidence: np.ndarray) -> bool:
    """Whether it is the region that would be chosen without a box."""
    return np.array_equal(region.contour, guide.choose(evidence).contour)
