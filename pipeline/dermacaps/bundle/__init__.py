"""A trained model on disk: a folder of ONNX graphs, described by `bundle.json`."""

from dermacaps.bundle.folder import MANIFEST, Bundle, checksum, derive, write
from dermacaps.bundle.manifest import (
    CROP,
    FIRST_EXTRACTOR,
    Band,
    Calibration,
    CalibrationStatus,
    Classifier,
    ContextModel,
    Extractor,
    Manifest,
    ModelInfo,
    Preprocessing,
    Record,
    Result,
    Risk,
    Scope,
    Thresholds,
)
from dermacaps.bundle.seen import SEEN, Seen, read_seen, write_seen
from dermacaps.bundle.validation import VALIDATION, Validation

__all__ = [
    "CROP",
    "FIRST_EXTRACTOR",
    "MANIFEST",
    "SEEN",
    "VALIDATION",
    "Band",
    "Bundle",
    "Calibration",
    "CalibrationStatus",
    "Classifier",
    "ContextModel",
    "Extractor",
    "Manifest",
    "ModelInfo",
    "Preprocessing",
    "Record",
    "Result",
    "Risk",
    "Scope",
    "Seen",
    "Thresholds",
    "Validation",
    "checksum",
    "derive",
    "read_seen",
    "write",
    "write_seen",
]
