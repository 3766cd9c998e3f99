"""Which parts of an image are assessed, in the coordinates that each stage needs."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from dermacaps.bundle import Preprocessing
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.decode import Decoded
from dermacaps.geometry.arrays import Box, Image
from dermacaps.geometry.pose import Pose
from dermacaps.stages import normalize, surround

_CONTEXT = 0.5  # of a box's side: the skin that is kept on each side of it
_LEAST_BOX = 16  # decoded pixels
_BOX_DETAIL = 4  # a box may be a small part of the frame, so more pixels are decoded for it
_SPLITS = 2  # times that a collage is divided, so into four pictures at most


@dataclass(frozen=True)
class View:
    """One picture of skin, squashed to the working size."""

    pixels: Image  # the decoded pixels that it shows
    image: Image  # the working copy, in the colours photographed
    frame: Box  # what it shows, in the pixels of the full-size image
    correction: np.ndarray  # see `normalize.correction`
    pose: Pose  # in which the networks see it
    magnified: bool = False  # it is the surroundings of a box, not a whole picture

    @cached_property
    def normalized(self) -> Image:
        """The working copy, with its colours corrected."""
        return self.balance(self.image)

    def balance(self, image: Image) -> Image:
        """Correct the colours of the working copy, or of any part of `pixels`, alike."""
        return cv2.LUT(image, self.correction)

    def shares(self, box: Box) -> np.ndarray:
        """The two corners of a box in the full-size image, as x and y from 0 to 1 in this view."""
        corner, far = np.reshape(self.frame, (2, 2))
        return ((np.reshape(box, (2, 2)) - corner) / (far - corner)).clip(0, 1)


def least_side(settings: Preprocessing, box: Box | None = None) -> int:
    """How far decoding may reduce an image without changing the working copy."""
    return 2 * settings.working_size * (1 if box is None else _BOX_DETAIL)


def views(decoded: Decoded, settings: Preprocessing, split: bool = False) -> list[View]:
    """The picture within its surround or, with `split`, each picture of a collage."""
    scale = np.divide((decoded.width, decoded.height), decoded.pixels.shape[1::-1])
    return [
        _view(pixels, np.array([corner, corner + pixels.shape[1::-1]]) * scale, settings)
        for pixels, corner in _pictures(decoded.pixels, np.zeros(2), _SPLITS * split)
    ]


def holding(box: Box, found: list[View], decoded: Decoded) -> View:
    """The view that holds most of a box. Raises `ImageError` if that is too little."""
    sides = [np.diff(view.shares(box), axis=0)[0] * view.pixels.shape[1::-1] for view in found]
    best = int(np.argmax(np.prod(sides, 1)))
    if not np.all(sides[best] >= _LEAST_BOX):
        raise ImageError(
            ErrorCode.BAD_REQUEST,
            "The box is too small or lies outside the picture. Give left, top, right and "
            f"bottom around the lesion, within {decoded.width}×{decoded.height} pixels.",
        )
    return found[best]


def magnify(view: View, box: Box, settings: Preprocessing) -> View:
    """A box and the skin around it."""
    size, shares = np.array(view.pixels.shape[1::-1]), view.shares(box)
    wider = (shares + _CONTEXT * (shares[1] - shares[0]) * [[-1], [1]]).clip(0, 1)
    (left, top), (right, bottom) = corners = np.rint(wider * size).astype(int)
    corner, far = np.reshape(view.frame, (2, 2))
    frame = corner + corners / size * (far - corner)
    return _view(view.pixels[top:bottom, left:right], frame, settings, magnified=True)


def _pictures(pixels: Image, corner: np.ndarray, splits: int) -> list[tuple[Image, np.ndarray]]:
    pixels, place = surround.trim(pixels)
    corner = corner + place[:2]
    parts = [
        picture
        for left, top, right, bottom in (surround.split(pixels) if splits else ())
        for picture in _pictures(
            pixels[top:bottom, left:right], np.add(corner, (left, top)), splits - 1
        )
    ]
    return parts or [(pixels, corner)]


def _view(
    pixels: Image, frame: np.ndarray, settings: Preprocessing, magnified: bool = False
) -> View:
    image = normalize.squash(pixels, settings.working_size, settings.jpeg_quality)
    pose = Pose.of(image) if settings.posed else Pose()
    left, top, right, bottom = frame.ravel().tolist()
    return View(
        pixels, image, (left, top, right, bottom), normalize.correction(image), pose, magnified
    )
