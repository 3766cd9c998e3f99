"""The few figures that a bundle carries about itself. `dermacaps evaluate` gives all of them."""

from typing import Literal

import numpy as np
from sklearn.metrics import roc_auc_score

from dermacaps.bundle import Band, Result, Risk, Thresholds
from dermacaps.evaluation.metrics import expected_calibration_error


def figures(
    probability: np.ndarray, malignant: np.ndarray, thresholds: Thresholds
) -> dict[str, float]:
    """Sensitivity and specificity are those of "not `low`". Undefined figures are left out."""
    return _figures(probability, probability >= thresholds.intermediate, malignant)


def result(
    dataset: str,
    split: Literal["val", "test", "site"],
    probability: np.ndarray,
    risks: np.ndarray,
    malignant: np.ndarray,
) -> Result:
    """`risks` are the bands as they are served, which a warning may have raised."""
    return Result(
        dataset=dataset,
        split=split,
        images=len(malignant),
        malignant=int(malignant.sum()),
        figures=_figures(probability, risks != Risk.LOW, malignant),
        bands={
            risk: Band(images=np.sum(risks == risk), malignant=np.sum(malignant[risks == risk]))
            for risk in Risk
        },
    )


def results_by_part(
    dataset: np.ndarray,
    split: np.ndarray,
    probability: np.ndarray,
    risks: np.ndarray,
    malignant: np.ndarray,
) -> list[Result]:
    """A result for each part of each data set, without the refused images, whose risk is ""."""
    rated, found = risks != "", []
    for name, part in sorted(set(zip(dataset[rated], split[rated], strict=True))):
        rows = (dataset == name) & (split == part) & rated
        found.append(result(str(name), part, probability[rows], risks[rows], malignant[rows]))
    return found


def _figures(
    probability: np.ndarray, flagged: np.ndarray, malignant: np.ndarray
) -> dict[str, float]:
    found = {"calibration_error": expected_calibration_error(malignant, probability)}
    if malignant.any():
        found["sensitivity"] = flagged[malignant].mean()
    if not malignant.all():
        found["specificity"] = 1 - flagged[~malignant].mean()
    if malignant.any() and not malignant.all():
        found["auc"] = roc_auc_score(malignant, probability)
    return {name: round(float(value), 4) for name, value in sorted(found.items())}
