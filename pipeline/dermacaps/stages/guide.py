"""Where the lesion is, roughly: the snake's first contour and its region force.

Evidence is a (size, size) float32 map of log-odds, positive on a lesion.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from dermacaps.geometry.arrays import Contour, Image
from dermacaps.geometry.contours import outline
from dermacaps.runtime.sessions import Graph

_CLEAR = 0.9  # mean probability; a region with less is often a shadow or a freckle
_LEAST_ENCLOSED = 0.6  # tuned on boxes in `val` images, around lesions and on bare skin
_LEAST_RIVAL = 0.05  # of the first lesion's area
_MOST_REGIONS = 6  # that are considered
_LEAST_PEAK = 1.0  # log-odds; weaker evidence is raised to it, so that there is always a region
_CENTRE_SPREAD = 0.35  # of the side: photographers put the lesion that they mean near the centre


@dataclass(frozen=True)
class Region:
    """Where the evidence says that one lesion is."""

    evidence: np.ndarray
    contour: Contour
    confidence: float  # the mean probability inside it, before weak evidence was raised
    area: float  # its share of the frame
    rival: float  # the largest other region's area over this one's; 0 if a box chose it
    enclosed: float = 1  # its share that lies in the box that chose it
    overlap: float = 1  # with that box, as a share of whichever is smaller

    @property
    def is_clear(self) -> bool:
        """Whether the evidence leaves little doubt that it is a lesion."""
        return self.confidence >= _CLEAR

    @property
    def fits_box(self) -> bool:
        """Whether most of it lies in its box. On magnified bare skin, a region floods the view."""
        return self.enclosed > _LEAST_ENCLOSED


def shrink(image: np.ndarray, size: int) -> np.ndarray:
    """The guide network's input."""
    doubled = cv2.resize(image, (2 * size, 2 * size), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(doubled, (size, size), interpolation=cv2.INTER_AREA)  # fast at a ratio of 2


def evidence_from(network: Graph, image: Image, size: int) -> np.ndarray:
    """The guide network's log-odds for a working image, which it sees at `size` pixels."""
    (logits,) = network(shrink(image, size)[None])
    return cv2.resize(logits[0, 0], image.shape[:2], interpolation=cv2.INTER_LINEAR)


def lesions(evidence: np.ndarray) -> list[Region]:
    """The strongest and most central region, and then any other that is clearly a lesion too."""
    first, *others = _regions(evidence, None)
    return [first, *(r for r in others if r.is_clear and r.area >= _LEAST_RIVAL * first.area)]


def choose(evidence: np.ndarray, box: np.ndarray | None = None) -> Region:
    """The first of `lesions`, or the whole of the region that has most evidence in a box.

    The box is two corners, each x and y from 0 to 1.
    """
    return _regions(evidence, box)[0]


def _regions(evidence: np.ndarray, box: np.ndarray | None) -> list[Region]:
    raised = evidence + max(0.0, _LEAST_PEAK - float(evidence.max()))
    count, numbered = cv2.connectedComponents((raised > 0).view(np.uint8))
    if count == 2 and box is None:  # the usual case: one region, and so nothing to weigh
        areas, weights = np.array([np.count_nonzero(numbered)]), np.ones(1)
        within = areas
    else:
        areas, weights, within = _weighed(raised, numbered, box)
    room = evidence.size * (1 if box is None else np.prod(box[1] - box[0]))
    regions = []
    for k in np.argsort(-weights, kind="stable")[:_MOST_REGIONS]:
        inside = numbered == int(k) + 1
        regions.append(
            Region(
                evidence=raised,
                contour=outline(inside.view(np.uint8)),
                confidence=0.5 + 0.5 * float(np.tanh(evidence[inside] / 2).mean()),
                area=areas[k] / evidence.size,
                rival=float(np.delete(areas, k).max(initial=0) / areas[k]) if box is None else 0,
                enclosed=float(within[k] / areas[k]),
                overlap=float(within[k] / min(areas[k], room)),
            )
        )
    return regions


def _weighed(
    evidence: np.ndarray, numbered: np.ndarray, box: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each numbered region's area, its claim to be the lesion, and its area within a box."""
    ys, xs = np.nonzero(numbered)
    labels, places = numbered[ys, xs] - 1, (np.array([xs, ys]) + 0.5) / len(evidence)
    areas = np.bincount(labels)
    # By the sum of its log-odds, or a faint guess on bare skin would beat a certain lesion.
    if box is None:
        centres = np.array([np.bincount(labels, axis) for axis in places]) / areas
        central = np.exp(-0.5 * (np.hypot(*(centres - 0.5)) / _CENTRE_SPREAD) ** 2)
        return areas, np.bincount(labels, evidence[ys, xs]) * central, areas
    inside = np.all((box[0, :, None] <= places) & (places < box[1, :, None]), 0)
    return areas, np.bincount(labels, evidence[ys, xs] * inside), np.bincount(labels, inside)
