"""Which format a file has, by its first bytes. Names and content types are too often wrong."""

import re

from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.picture import unreadable

# In order: a DICOM file may open with a TIFF header, and AVIF shares HEIC's container.
_READ = {
    "DICOM": rb".{128}DICM",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(he[iv][cxms]|m[is]f1)",
}
_REFUSED = {
    "a PDF document": rb"%PDF",
    "a PostScript document": rb"%!PS",
    "a camera's raw file": rb"....ftypcrx |FUJIFILM|IIR[OS]|IIU\0",
    "a video": rb"....(ftyp|moov|mdat|wide)|RIFF....AVI |\x1aE\xdf\xa3|\0\0\x01[\xb3\xba]|0&\xb2u",
    "a GIF image": rb"GIF8",
    "a JPEG XL image": rb"\xff\x0a|....JXL ",
    "a JPEG 2000 image": rb"....jP  |\xffO\xffQ",
    "a Photoshop document": rb"8BPS",
    "an archive or an office document": rb"PK\x03\x04|\x1f\x8b|7z\xbc\xaf|Rar!|\xd0\xcf\x11\xe0",
    "text, such as a web page, JSON or base64": rb"(\xef\xbb\xbf)?([\t\n\r -~]{16}|[\t\n\r -~]+$)",
}

FORMATS = tuple(_READ)


def identify(data: bytes) -> str:
    """One of `FORMATS`. Anything else is refused, by name where it is known."""
    if not data:
        raise ImageError(ErrorCode.NO_IMAGE, "The file is empty. Choose a dermoscopy image.")
    if name := _match(_READ, data):
        return name
    kind = _match(_REFUSED, data) or "not a known kind of image"
    raise unreadable(f"The file is {kind}. Use one image in one of: {', '.join(FORMATS)}.")


def _match(patterns: dict[str, bytes], data: bytes) -> str | None:
    return next((name for name, start in patterns.items() if re.match(start, data, re.S)), None)
