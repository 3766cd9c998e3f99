"""Bytes to upright 8-bit sRGB."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageOps

from dermacaps.arrays import Image

Source: TypeAlias = str | Path | bytes | PIL.Image.Image | np.ndarray


@dataclass(frozen=True)
class Decoded:
    pixels: Image  # upright; a large image may be reduced, keeping its aspect ratio
    width: int  # of the upright image at full size
    height: int
    sha256: str  # of the file's bytes, or of the pixels where there is no file


def decode(source: Source, least_side: int) -> Decoded:
    """Read an image. It is reduced only while both sides keep `least_side` pixels or more."""
    if isinstance(source, np.ndarray):
        digest = hashlib.sha256(source.tobytes()).hexdigest()
        return Decoded(source, source.shape[1], source.shape[0], digest)
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    image = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))).convert("RGB")
    return Decoded(np.asarray(image), *image.size, hashlib.sha256(data).hexdigest())
