"""Operating points: what each sensitivity costs in biopsies, and what it leaves in misses."""

from typing import Any, TypeVar

import numpy as np
from pydantic import Field

from dermacaps.bundle import Classifier, Record, Risk, Thresholds
from dermacaps.calibration.fitting import cases_needed
from dermacaps.calibration.scores import Scores

SENSITIVITIES = (0.90, 0.95, 0.97, 0.99)

Share = TypeVar("Share", float, np.ndarray)


class OperatingPoint(Record):
    """What a threshold for `low` did on the cases that set it, with each clinic counting alike."""

    target_sensitivity: float | None = Field(description="Null for the threshold in force.")
    threshold: float = Field(description="The probability at which `low` ends.")
    prevalence: float = Field(description="That the threshold, biopsies and misses assume.")
    sensitivity: float
    specificity: float
    biopsies_per_cancer: float | None = Field(description="If all but `low` lesions are biopsied.")
    misses_per_1000: float = Field(description="Cancers rated `low`, in 1,000 lesions examined.")
    ranges: dict[str, tuple[float, float]] = Field(
        description="Of those four figures, the least and the most in any one clinic."
    )


def biopsies_per_cancer(sensitivity: Share, specificity: Share, prevalence: float) -> Share:
    """The number needed to biopsy: flagged lesions for each cancer among them."""
    return 1 + (1 - prevalence) * (1 - specificity) / (prevalence * sensitivity)


def misses_per_1000(sensitivity: Share, prevalence: float) -> Share:
    """The cancers that are not flagged, among 1,000 lesions of every kind."""
    return 1000 * prevalence * (1 - sensitivity)


def operating_points(scores: Scores, classifier: Classifier) -> list[OperatingPoint]:
    """The point that `calibrate --sensitivity` would set, for each of `SENSITIVITIES`.

    A sensitivity that there are too few malignant lesions to show is left out.
    """
    tuning, prevalence = scores.tuning, classifier.calibration.prevalence
    points = (
        _point(tuning, prevalence, tuning.thresholds(prevalence, classifier.thresholds, aim), aim)
        for aim in SENSITIVITIES
        if tuning.lesions(malignant=True) >= cases_needed(aim)
    )
    return [point for point in points if point]


def point_in_force(scores: Scores, classifier: Classifier) -> OperatingPoint | None:
    """The same figures at the classifier's own threshold."""
    return _point(scores.tuning, classifier.calibration.prevalence, classifier.thresholds, None)


def _point(
    tuning: Scores, prevalence: float, thresholds: Thresholds, target: float | None
) -> OperatingPoint | None:
    """None if every cancer was refused, or every other lesion."""
    cases = tuning.rated
    if cases.malignant.all() or not cases.malignant.any():
        return None
    right = (cases.risks(prevalence, thresholds) != Risk.LOW) == cases.malignant
    names, clinic = np.unique(cases.clinic, return_inverse=True)
    with np.errstate(divide="ignore", invalid="ignore"):  # A clinic may lack one kind of lesion.
        each = (
            np.bincount(clinic, right & side, len(names)) / np.bincount(clinic, side, len(names))
            for side in (cases.malignant, ~cases.malignant)
        )
        sensitivity, specificity = (np.r_[np.nanmean(shares), shares] for shares in each)
        figures = {  # the mean first, and then each clinic's
            "sensitivity": sensitivity,
            "specificity": specificity,
            "biopsies_per_cancer": biopsies_per_cancer(sensitivity, specificity, prevalence),
            "misses_per_1000": misses_per_1000(sensitivity, prevalence),
        }
    finite = {name: values[np.isfinite(values)] for name, values in figures.items()}
    means: dict[str, Any] = {k: found[0] if len(found) else None for k, found in finite.items()}
    return OperatingPoint(
        target_sensitivity=target,
        threshold=thresholds.intermediate,
        prevalence=prevalence,
        **means,
        ranges={name: (found.min(), found.max()) for name, found in finite.items() if len(found)},
    )
