"""The few figures that a bundle carries about itself. `dermacaps evaluate` gives all of them."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from dermacaps.bundle import Band, Risk, Thresholds
from dermacaps.evaluation.metrics import expected_calibration_error


def figures(
    probability: np.ndarray, malignant: np.ndarray, thresholds: Thresholds
) -> dict[str, float]:
    """Sensitivity and specificity are those of "not `low`". Undefined figures are left out."""
    flagged = probability >= thresholds.intermediate
    found = {"calibration_error": expected_calibration_error(malignant, probability)}
    if malignant.any():
        found["sensitivity"] = flagged[malignant].mean()
    if not malignant.all():
        found["specificity"] = 1 - flagged[~malignant].mean()
    if malignant.any() and not malignant.all():
        found["auc"] = roc_auc_score(malignant, probability)
    return {name: round(float(value), 4) for name, value in sorted(found.items())}


def bands(risks: Sequence[Risk], malignant: np.ndarray) -> dict[Risk, Band]:
    rated = {risk: np.array([given == risk for given in risks], bool) for risk in Risk}
    return {
        risk: Band(images=int(rows.sum()), malignant=int(malignant[rows].sum()))
        for risk, rows in rated.items()
    }
