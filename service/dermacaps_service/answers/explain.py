"""What each stage made of an image, in forms that a browser can show."""

import base64

import cv2
import numpy as np
from pydantic import BaseModel, Field

from dermacaps.assessment import Assessment, Trace
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.decode import Decoded
from dermacaps.geometry import masks
from dermacaps.geometry.arrays import Box, Contour, Image
from dermacaps.stages.descriptors import hsv_histograms

Point = tuple[float, float]

_PREVIEW_SIDE = 1600  # px, at most
_PREVIEW_QUALITY, _CLOSE_UP_QUALITY = 90, 97
_JPEG_SIDE = 65_500  # px, the most that the encoder takes
_HISTOGRAM_BINS = 32


class Pictures(BaseModel):
    """Data URLs. Unless noted they are square, and show `frame`."""

    original: str = Field(description="The whole upright image, perhaps reduced.")
    normalized: str
    mask: str
    hair: str
    inpainted: str
    crop: str = Field(description="What the classifier saw. It shows `window`.")


class Histograms(BaseModel):
    """The share of the lesion in equal bins: hue over 0° to 360°, the others over 0 to 1."""

    hue: list[float]
    saturation: list[float]
    value: list[float]


class Explanation(BaseModel):
    """Points and boxes (left, top, right, bottom) are in the pixels of the full-size image."""

    pictures: Pictures
    frame: Box = Field(description="The part of the image that was assessed.")
    first_contour: list[Point] = Field(description="Where the snake started.")
    final_contour: list[Point]
    window: Box = Field(description="The part of the image that the classifier saw.")
    attention: list[list[float]] = Field(description="Rows of cells over `window`, from 0 to 1.")
    histograms: Histograms


def explain(assessment: Assessment) -> Explanation:
    """Each stage's picture, the contours, the attention map and the colour histograms."""
    trace = assessment.trace
    size = len(trace.normalized)
    lesion = masks.fill(trace.contour, size, size)
    # `place` counts from a pixel's centre, and a box from its corner.
    window = masks.place(np.reshape(trace.window, (2, 2)) - 0.5, size, trace.frame) + 0.5
    levels = hsv_histograms(_photographed(assessment, trace), lesion & ~trace.hair)
    hue, saturation, value = levels.reshape(3, _HISTOGRAM_BINS, -1).sum(-1).round(5).tolist()
    return Explanation(
        pictures=Pictures(
            original=preview(trace.original),
            normalized=_data_url(trace.normalized),
            mask=_data_url(lesion),
            hair=_data_url(trace.hair),
            inpainted=_data_url(trace.inpainted),
            crop=_data_url(trace.crop),
        ),
        frame=trace.frame,
        first_contour=points(masks.place(trace.first_contour, size, trace.frame)),
        final_contour=points(assessment.contour),
        window=window.ravel().round(2).tolist(),
        attention=trace.attention.astype(float).round(4).tolist(),
        histograms=Histograms(hue=hue, saturation=saturation, value=value),
    )


def points(contour: Contour) -> list[Point]:
    """A contour as [x, y] pairs, to a hundredth of a pixel."""
    return contour.astype(float).round(2).tolist()


def _photographed(assessment: Assessment, trace: Trace) -> Image:
    """The frame at the working size, in the colours from before normalization."""
    scale = np.divide(trace.original.shape[1::-1], (assessment.width, assessment.height))
    (left, top), (right, bottom) = np.rint(np.reshape(trace.frame, (2, 2)) * scale).astype(int)
    frame = trace.original[top:bottom, left:right]
    return cv2.resize(frame, trace.normalized.shape[:2], interpolation=cv2.INTER_AREA)


def preview(image: Image) -> str:
    """An image as a JPEG's data URL, reduced if it is large."""
    if (scale := _PREVIEW_SIDE / max(image.shape)) < 1:
        size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return _data_url(image, "jpeg", cv2.IMWRITE_JPEG_QUALITY, _PREVIEW_QUALITY)


def close_up(decoded: Decoded, box: Box) -> bytes:
    """The decoded pixels within a box of the full-size image, as a JPEG file."""
    size = decoded.pixels.shape[1::-1]
    shares = (np.reshape(box, (2, 2)) / (decoded.width, decoded.height)).clip(0, 1)
    (left, top), (right, bottom) = np.rint(shares * size).astype(int)
    if not (0 < right - left <= _JPEG_SIDE and 0 < bottom - top <= _JPEG_SIDE):
        raise ImageError(
            ErrorCode.BAD_REQUEST,
            f"Give a box within the image's {decoded.width}×{decoded.height} pixels, and no more "
            f"than {_JPEG_SIDE} on a side.",
        )
    part = decoded.pixels[top:bottom, left:right]
    return _encoded(part, "jpeg", cv2.IMWRITE_JPEG_QUALITY, _CLOSE_UP_QUALITY)


def _encoded(image: np.ndarray, format_: str, *options: int) -> bytes:
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(f".{format_}", stored, options)[1].tobytes()


def _data_url(image: np.ndarray, format_: str = "png", *options: int) -> str:
    file = _encoded(image, format_, *options)
    return f"data:image/{format_};base64,{base64.b64encode(file).decode()}"
