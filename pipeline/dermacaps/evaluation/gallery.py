"""A cohort's worst answers, and their images if the user asks for them."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from dermacaps.batch.run import Run
from dermacaps.datasets import read_mask
from dermacaps.errors import DermacapsError
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.pages import data_url
from dermacaps.formats.decode import decode

_PICTURES = 8  # of each kind
_THUMBNAIL = 256  # pixels along the longer side


def galleries(cohort: Cohort, run: Run, shown: bool) -> dict[str, list[dict[str, Any]]]:
    """The worst cases of each kind, by title. Only if they are `shown` is any image read."""

    def worst(rows: np.ndarray, merit: np.ndarray) -> list[dict[str, Any]]:
        chosen = cohort[rows][np.argsort(merit[rows], kind="stable")[:_PICTURES]]
        return [
            {
                "match": match,
                "jaccard": None if np.isnan(overlap) else overlap,
                "url": shown and _thumbnail(match.case.path, run.folder / match.prediction.mask),
            }
            for match, overlap in zip(chosen.matches, chosen.jaccard, strict=True)
        ]

    probability, high = cohort.probability, run.record.model.thresholds.high
    return {
        "Malignant lesions with the lowest probabilities": worst(
            cohort.malignant & cohort.answered, probability
        ),
        "Harmless lesions rated high, the highest first": worst(
            cohort.benign & (probability >= high), -probability
        ),
        "Borders furthest from the true mask": worst(~np.isnan(cohort.jaccard), cohort.jaccard),
    }


def _thumbnail(image: Path, mask: Path) -> str | None:
    """A lesion with its predicted border, and none of the file's metadata. None if it has gone."""
    try:
        pixels, region = decode(image, _THUMBNAIL).pixels, read_mask(mask)
    except DermacapsError:
        return None
    scale = _THUMBNAIL / max(pixels.shape)
    size = max(1, round(pixels.shape[1] * scale)), max(1, round(pixels.shape[0] * scale))
    small = cv2.cvtColor(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    region = cv2.resize(region, size, interpolation=cv2.INTER_NEAREST_EXACT)
    borders, _ = cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(small, borders, -1, (255, 255, 0), 1, cv2.LINE_AA)
    _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 88])
    return data_url("image/jpeg", jpeg.tobytes())
