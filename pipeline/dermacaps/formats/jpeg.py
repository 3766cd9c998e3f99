"""JPEG: decoded at reduced scale where it is large, and never completed with grey."""

import re
import struct
from itertools import islice

import numpy as np
import PIL.Image
from PIL.JpegImagePlugin import JpegImageFile

from dermacaps.formats.picture import (
    MAX_JPEG_PIXELS,
    MAX_PIXELS,
    Picture,
    WholeFile,
    check_size,
    reduction,
    truncated,
    unreadable,
)

_END = b"\xff\xd9"
_SCAN = re.compile(b"\xff\xda")
_LOSSLESS_FRAME = re.compile(rb"\xff(?=[\xc3\xc7\xcb\xcf]...(....))", re.S)
_MAX_SCANS = 100  # encoders write about ten, and each is a pass over the whole image
_MAX_REDUCTION = 8  # libjpeg's
_LOOKAHEAD = bytes(16)  # libjpeg reads a little further than the last block


def open_jpeg(data: bytes, least_side: int, *, plain_rgb: bool = False) -> Picture:
    """A JPEG, or the main picture of a phone's multi-picture file.

    `plain_rgb` takes the samples as they are, unless a lossy file's own markers say otherwise.
    """
    file = WholeFile(data)
    image = JpegImageFile(file)
    size = image.size
    first_scan = data.rindex(b"\xff\xda", 0, file.tell())  # Pillow stops after its header
    lossless = _is_lossless(data[:first_scan], size)
    pixels = check_size(size, MAX_PIXELS if lossless else MAX_JPEG_PIXELS)
    if data.rfind(_END, first_scan) < 0:
        raise truncated()
    if plain_rgb and (lossless or not _is_marked(image)):
        image.tile = [image.tile[0]._replace(args=("RGB", "RGB"))]
    if not lossless:  # which libjpeg cannot reduce
        scale = min(reduction(size, least_side), _MAX_REDUCTION)
        image.draft(None, (size[0] // scale, size[1] // scale))
    several_scans = "progressive" in image.info or data[first_scan + 4] < image.layers

    def load() -> PIL.Image.Image:
        if several_scans and not lossless:
            _check_scans(data, first_scan, image.layers)
        image.load()
        if not several_scans and _ends_in_grey(image):
            _check_length(data, first_scan, lossless)
        return image

    # With several scans, libjpeg holds every coefficient whatever the scale.
    coefficients = 2 * image.layers * pixels if several_scans else 0
    return Picture(size, coefficients + 8 * image.width * image.height, load)


def _is_marked(image: JpegImageFile) -> bool:
    """Whether the file shows its colour model, by a standard's segment or by subsampled chroma."""
    samplings = {component[1:3] for component in image.layer}
    return len(samplings) > 1 or bool(image.info.keys() & {"jfif", "exif", "adobe"})


def _is_lossless(header: bytes, size: tuple[int, int]) -> bool:
    # Pillow does not say. The size tells the frame's marker from chance bytes in the metadata.
    return struct.pack(">HH", size[1], size[0]) in _LOSSLESS_FRAME.findall(header)


# Tools that copy or repair a truncated JPEG close it with an end marker. libjpeg then fills in what
# is missing, with a warning that Pillow drops. These checks find such files.


def _ends_in_grey(image: PIL.Image.Image) -> bool:
    return bool(np.all(np.abs(np.array(image.getpixel((-1, -1))) - 128) <= 1))


def _check_length(data: bytes, first_scan: int, lossless: bool) -> None:
    """Without its end marker, a short scan makes the decoder ask for more."""
    image = JpegImageFile(WholeFile(data[: data.index(_END, first_scan)] + _LOOKAHEAD))
    if not lossless:
        image.draft(None, (1, 1))
    image.load()


def _check_scans(data: bytes, first_scan: int, components: int) -> None:
    """Every component's 64 coefficients must arrive down to their last bit."""
    scans = _SCAN.finditer(data, first_scan, data.index(_END, first_scan))
    complete: set[tuple[int, int]] = set()
    for scan in islice(scans, _MAX_SCANS):
        count = data[scan.end() + 2]
        *members, first, last, bits = data[scan.end() + 3 : scan.end() + 6 + 2 * count]
        if bits & 15 == 0:
            complete.update((id_, k) for id_ in members[::2] for k in range(first, last + 1))
    if next(scans, None):
        raise unreadable(f"The JPEG has more than {_MAX_SCANS} scans. Save it again.")
    if len(complete) < 64 * components:
        raise truncated()
