"""Whether an image is one that the model may judge, from what the other stages have computed.

A bundle has a limit for each measurement of the image; docs/scope.md explains them.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from operator import gt, lt
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from dermacaps.bundle import Bundle, Risk
from dermacaps.errors import SCOPE_REFUSALS
from dermacaps.geometry.arrays import Image, Mask
from dermacaps.geometry.masks import fill
from dermacaps.runtime.sessions import Graph
from dermacaps.stages.framing import View
from dermacaps.stages.guide import shrink
from dermacaps.stages.locate import Located
from dermacaps.stages.normalize import BLACK

DETECTORS = ("other", "photo", "bgr")  # only a bundle with a scene network has the last
STATISTICS = 27  # values at the end of an embedding, after the summary
_MIDDLE = 144  # px of a 224 px image: the part that a round field of view always holds
_THUMBNAIL = 56  # px
_OPPONENTS = np.array([[2, 2, 2], [3, -3, 0], [1.5, 1.5, -3]], np.float32) / 6  # light, two hues
_WHITE = 250  # grey levels
_GRAIN = 1.7  # the fine detail that 8-bit rounding and JPEG give even a smooth image
_BOX_LENIENCE = 1.5  # a box magnifies, so its blur is also measured an octave lower
_LEAST_IN_A_BOX = 0.06  # distinction; magnified, half of all bare skin has less
_RING = np.ones((3, 3), np.uint8)

_ONLY = "The model judges only pictures of a skin lesion taken through a dermatoscope."
_NO_REASSURANCE = "This is no reassurance: the lesion has not been judged."
_NEVER_LOW = "So the image is not rated low."
_SWAPPED = (
    "Red and blue seem to be swapped, as in the BGR arrays of OpenCV. Give the image in RGB order."
)
_FEW = "The image has too few colours, so its probability is less exact. Use the original."
_GUESSED = "The border is a guess, and so are the size and the shape. Check it by eye."
# The side of its limit that each must not be on. Of the refusals, and of a code, the first counts.
_RULES = {
    "boxed": (lt, "no_lesion", "There is no lesion in the box. Draw it around one."),
    "swapped": (gt, "poor_quality", _SWAPPED),
    "bgr": (gt, "poor_quality", _SWAPPED),
    "other": (gt, "not_dermoscopy", f"This does not look like a dermoscopy image. {_ONLY}"),
    "contrast": (lt, "not_dermoscopy", f"The image is blank. {_ONLY}"),
    "light": (lt, "poor_quality", "The image is too dark to judge. Retake it with more light."),
    "glare": (gt, "poor_quality", "The image is too bright to judge. Retake it with less light."),
    "colour": (lt, "poor_quality", "The image is in greyscale. Use the colour original."),
    "blur": (gt, "poor_quality", "The image is too blurred to judge. Use a sharper or larger one."),
    "photo": (gt, "not_dermoscopy", f"This looks like an ordinary photograph. {_ONLY}"),
    "colours": (lt, "few_colours", _FEW),
    "palette": (lt, "unfamiliar", f"{_FEW} {_NEVER_LOW}"),  # of format 1, which has no shift
    "blue": (
        gt,
        "unfamiliar",
        f"The skin looks blue. Check the order of the colours. {_NEVER_LOW}",
    ),
    "photo_like": (gt, "unfamiliar", f"This may not be a dermoscopy image. {_NEVER_LOW}"),
    "other_like": (gt, "unfamiliar", f"This may not be a picture of skin. {_NEVER_LOW}"),
    "distance": (gt, "unfamiliar", f"The model was trained on few images like this. {_NEVER_LOW}"),
    "confidence": (lt, "no_clear_lesion", f"The lesion's border is unclear. {_NEVER_LOW}"),
    "distinction": (lt, "no_clear_lesion", f"Nothing stands out from the skin. {_NEVER_LOW}"),
    "area": (gt, "no_clear_lesion", f"No skin shows around the lesion. {_NEVER_LOW}"),
    "border": (lt, "uncertain_border", _GUESSED),
    "rival": (gt, "several_lesions", "Only the outlined lesion was judged. A box chooses another."),
    "cut": (gt, "cut_off", "The lesion reaches the edge of the picture, so a part may be unseen."),
}


class WarningCode(StrEnum):
    UNFAMILIAR = "unfamiliar"
    NO_CLEAR_LESION = "no_clear_lesion"
    UNCERTAIN_BORDER = "uncertain_border"
    SEVERAL_LESIONS = "several_lesions"
    CUT_OFF = "cut_off"
    FEW_COLOURS = "few_colours"
    LITTLE_DATA = "little_data"
    VIEWS_DISAGREE = "views_disagree"
    # Refusals, which become warnings when the caller forces an answer.
    NOT_DERMOSCOPY = "not_dermoscopy"
    POOR_QUALITY = "poor_quality"
    NO_LESION = "no_lesion"


_DOUBTS = {WarningCode.UNFAMILIAR, WarningCode.NO_CLEAR_LESION, WarningCode.LITTLE_DATA}


@dataclass(frozen=True)
class Caution:
    """One of an assessment's `warnings`."""

    code: WarningCode
    message: str


@dataclass(frozen=True)
class Weights:
    """The fitted part of a scope model: means and directions of embeddings, never an image's."""

    detectors: np.ndarray  # (detector, embedding + 1): the log-odds of `DETECTORS`, bias last
    centre: np.ndarray  # (embedding,) of dermoscopy
    scale: np.ndarray  # (embedding,)
    axes: np.ndarray  # (axis, embedding less its scene): principal components, after scaling
    variances: np.ndarray  # (axis + 1,): along each axis, then the mean along all others

    def save(self, path: Path) -> None:
        """Write them as an .npz file, in float32."""
        np.savez(path, **{name: array.astype(np.float32) for name, array in vars(self).items()})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def measurements(self, embedding: np.ndarray) -> dict[str, np.ndarray]:
        """For one embedding or a stack. `distance` is Mahalanobis's, about 1 for dermoscopy."""
        odds = (embedding @ self.detectors[:, :-1].T + self.detectors[:, -1]).T
        found = dict(zip(DETECTORS, odds, strict=False))
        # Without the scene, which would make every new camera unfamiliar.
        offset = ((embedding - self.centre) * self.scale)[..., -self.axes.shape[1] :]
        along = (offset @ self.axes.T) ** 2
        across = np.maximum((offset**2).sum(-1) - along.sum(-1), 0)
        squared = (along / self.variances[:-1]).sum(-1) + across / self.variances[-1]
        distance = np.sqrt(squared / offset.shape[-1])
        return found | {
            "other_like": found["other"],
            "photo_like": found["photo"],
            "distance": distance,
        }


@dataclass(frozen=True)
class Model:
    weights: Weights
    limits: dict[str, float]

    @classmethod
    def of(cls, bundle: Bundle) -> Self | None:
        """A bundle's scope model, if it has one."""
        scope = bundle.manifest.scope
        return cls(Weights.load(bundle.folder / scope.weights), scope.limits) if scope else None


def scene_input(view: View, size: int) -> Image:
    """What the scene network sees: the whole frame, in the colours photographed."""
    return shrink(view.pose.apply(view.image), size)


def describe_scene(network: Graph | None, view: View, size: int) -> np.ndarray:
    """The scene network's features, or none. A crop of the lesion hides how it was photographed."""
    return network(scene_input(view, size)[None])[0][0] if network else np.empty(0)


def observe(
    lesion: Located, scene: np.ndarray, summary: np.ndarray
) -> tuple[np.ndarray, dict[str, float]]:
    """The embedding, and the measurements that need no model.

    The embedding is the `scene`, the extractor's summary, which sees only the crop, and then the
    whole frame's colour and texture.
    """
    view, region, contour = lesion.view, lesion.region, lesion.contour
    summary = summary.reshape(len(summary), -1).mean(1)  # over its places, if it is a map
    detail, spread = _texture(view.normalized)
    fine, broad = detail[::2, 0] if not view.magnified else detail[1::2, 0] * (_BOX_LENIENCE, 1)
    # A thumbnail in the colours photographed. Framed in black, its edge is like a round field's.
    raw = cv2.resize(view.image, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_NEAREST)
    raw = cv2.copyMakeBorder(raw, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    inside = fill(contour * ((_THUMBNAIL - 1) / (len(view.image) - 1)) + 1, len(raw), len(raw))
    black = cv2.inRange(raw, (0, 0, 0), (BLACK, BLACK, BLACK))
    white = cv2.inRange(raw, (_WHITE, _WHITE, 0), (255, 255, 255))
    grey = cv2.cvtColor(cv2.cvtColor(raw, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    ring: Mask = cv2.dilate(inside, _RING) ^ inside
    near: Mask = cv2.dilate(inside, _RING, iterations=4)
    around = near & ~(inside | black)
    within, skin = (np.ravel(cv2.meanStdDev(raw, mask=part)) for part in (inside, around))
    colours = np.log1p([within, skin if skin[0] else within])  # means, then deviations, of RGB
    colours -= colours[1, :3].mean()  # a dim lamp or dark skin must not count against an image
    blueness = colours[:, 2] - colours[:, 0]  # of the lesion, then of the skin
    distinction = float(np.abs(colours[0, :3] - colours[1, :3]).max())
    stands_out = region.fits_box and distinction > _LEAST_IN_A_BOX
    measurements = {
        # Blue light tints the skin, and ink the lesion. Only swapped channels do both.
        "swapped": float(min(blueness[1], blueness[0] - blueness[1])),
        "blue": float(blueness[1]),
        "boxed": region.confidence * stands_out if lesion.unconfirmed else 1,
        "contrast": float(spread.max()),
        "colour": cv2.norm(raw, grey, cv2.NORM_INF),
        "light": float(max(*within[:3], *skin[:3])),
        "glare": cv2.countNonZero(white & near) / max(cv2.countNonZero(near), 1),
        "blur": float(broad / max(fine**2 - _GRAIN**2, 0.1) ** 0.5),
        "colours": lesion.decoded.colours,
        "palette": lesion.decoded.colours,
        "confidence": region.confidence,
        "border": region.confidence,
        "distinction": distinction,
        "area": cv2.countNonZero(inside) / _THUMBNAIL**2,
        "rival": region.rival,
        "cut": cv2.countNonZero(ring & black) / max(cv2.countNonZero(ring), 1),
    }
    parts = (scene, np.sqrt(np.abs(summary)), np.log1p(detail), np.log1p(spread), colours)
    return np.concatenate(parts, axis=None, dtype=np.float32), measurements


def judge(
    model: Model | None, embedding: np.ndarray, measurements: dict[str, float]
) -> tuple[Caution, ...]:
    """The warnings. If there is a reason to refuse the image, it is the first of them."""
    if model is None:
        return ()
    found = measurements | model.weights.measurements(embedding)
    messages: dict[str, str] = {}
    for measurement, (beyond, code, message) in _RULES.items():
        if measurement in model.limits and beyond(found[measurement], model.limits[measurement]):
            if code not in SCOPE_REFUSALS:
                messages.setdefault(code, message)
            elif not messages:
                messages[code] = f"{message} {_NO_REASSURANCE}"
    return tuple(Caution(WarningCode(code), message) for code, message in messages.items())


def rate(band: Risk, warnings: Collection[str]) -> Risk | None:
    """The band that is served: none for a refused image, and never `low` for a doubtful one."""
    if not SCOPE_REFUSALS.isdisjoint(warnings):
        return None
    doubtful = not _DOUBTS.isdisjoint(warnings)
    return Risk.INTERMEDIATE if doubtful and band is Risk.LOW else band


def _texture(image: Image) -> tuple[np.ndarray, np.ndarray]:
    """The middle's (octave, channel) detail and (channel,) spread, in opponent colours.

    It starts an octave below the working size, where a file's compression has left few traces.
    """
    margin = len(image) * (224 - _MIDDLE) // 448
    middle = image[margin:-margin, margin:-margin]
    half = cv2.resize(middle, (_MIDDLE // 2,) * 2, interpolation=cv2.INTER_AREA)
    octaves = [cv2.transform(half.astype(np.float32), _OPPONENTS)]
    for _ in range(3):
        octaves.append(cv2.resize(octaves[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    detail = [cv2.meanStdDev(cv2.Laplacian(octave, -1))[1][:, 0] for octave in octaves]
    return np.array(detail), cv2.meanStdDev(octaves[2])[1]
