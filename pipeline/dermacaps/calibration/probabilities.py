"""From a classifier's logits to calibrated probabilities."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from dermacaps.bundle import Calibration


class Classes(Protocol):
    """Whatever names a model's classes: a manifest, a recipe or a run's record."""

    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def malignant(self) -> Collection[str]: ...


def probabilities(
    logits: np.ndarray, calibration: Calibration, shift: np.ndarray | float = 0
) -> np.ndarray:
    """(..., labels) logits to probabilities that sum to 1. `shift` is added after calibration."""
    scores = np.asarray(logits, np.float64) / calibration.temperature + calibration.offsets + shift
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def log_odds(probability: np.ndarray) -> np.ndarray:
    """The logit, which stays finite where a probability has been rounded to 0 or 1."""
    inside = np.clip(probability, 1e-9, 1 - 1e-9)
    return np.log(inside / (1 - inside))


def malignant_classes(classes: Classes) -> np.ndarray:
    """(labels,) bool: which classes are malignant."""
    return np.array([label in classes.malignant for label in classes.labels])


def malignancy(shares: np.ndarray, classes: Classes) -> np.ndarray:
    """(..., labels) probabilities to the (...) probability of any malignant class."""
    return np.minimum(shares[..., malignant_classes(classes)].sum(-1), 1)
