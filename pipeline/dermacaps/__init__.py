"""Dermoscopy images in, assessments out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dermacaps.errors import DermacapsError, ImageError

if TYPE_CHECKING:
    from dermacaps.assessment import Assessment
    from dermacaps.pipeline import Pipeline

__all__ = ["Assessment", "DermacapsError", "ImageError", "Pipeline"]

_MODULES = {"Assessment": "dermacaps.assessment", "Pipeline": "dermacaps.pipeline"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `dermacaps --help` does not wait for OpenCV and ONNX Runtime.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
