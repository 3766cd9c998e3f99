"""A calibration's answers before and after, where no case is rated by a fit that saw it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from dermacaps.bundle import Risk
from dermacaps.calibration.fitting import cases_needed
from dermacaps.errors import DatasetError
from dermacaps.evaluation import metrics, reliability
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.metrics import Difference, Mean

_FOLDS = 10


class Ratings(NamedTuple):
    """Each case's probability of malignancy, and its band as it is served."""

    probability: np.ndarray
    risk: np.ndarray


@dataclass(frozen=True)
class Trial:
    """Labelled cases, as the old and the new bundle rate them. Arrays are by case."""

    datasets: list[str]
    malignant: np.ndarray
    melanoma: np.ndarray
    patient: np.ndarray
    before: Ratings
    after: Ratings
    left_out: dict[str, int]  # images, by the reason in words

    def figures(self) -> dict[str, Any]:
        """The counts, the figures `before` and `after`, and each one's paired `change`."""
        before, after = self._statistics(self.before), self._statistics(self.after)
        change = {
            name: Difference(after[name], own) for name, own in before.items() if callable(own)
        }
        return {
            "datasets": self.datasets,
            "images": len(self.malignant),
            "malignant": int(self.malignant.sum()),
            "groups": len(np.unique(self.patient)),
            "folds": folds(self.malignant, self.patient),
            "left_out": self.left_out,
            **estimate({"before": before, "after": after, "change": change}, self.patient),
        }

    def _statistics(self, ratings: Ratings) -> dict[str, Any]:
        (probability, risk), sides = ratings, (self.malignant, ~self.malignant)
        flagged, high = risk != Risk.LOW, risk == Risk.HIGH
        return {
            "sensitivity": Mean(flagged, self.malignant),
            "melanoma_sensitivity": Mean(flagged, self.melanoma),
            "specificity": Mean(~flagged, ~self.malignant),
            "sensitivity_at_high": Mean(high, self.malignant),
            "specificity_at_high": Mean(~high, ~self.malignant),
            "auc": metrics.auc(probability, *sides),
            "brier": metrics.brier(probability, *sides),
            "expected_calibration_error": metrics.calibration_error(probability, *sides),
            **reliability.intercept_and_slope(probability, self.malignant, self.patient),
            "bands": {
                band.value: {
                    "images": int(rows.sum()),
                    "malignant": int(self.malignant[rows].sum()),
                }
                for band in Risk
                for rows in [risk == band]
            },
        }


def cross_validate(
    rate: Callable[[np.ndarray, np.ndarray], Ratings], malignant: np.ndarray, patient: np.ndarray
) -> Ratings:
    """Every case's rating by `rate(fitted, held)`, whose two sets of rows share no patient."""
    if (count := folds(malignant, patient)) < 2:
        raise DatasetError(
            "All malignant lesions, or all others, are one patient's, so nothing can be "
            "cross-validated. Check the patient ids."
        )
    found = Ratings(np.zeros(len(patient)), np.empty(len(patient), object))
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    for fitted, held in splitter.split(patient, malignant, patient):
        if len(held):
            found.probability[held], found.risk[held] = rate(fitted, held)
    return found


def folds(malignant: np.ndarray, patient: np.ndarray) -> int:
    """Ten, or as many as there are patients of the rarer kind."""
    return min(_FOLDS, *(len(set(patient[malignant == side])) for side in (True, False)))


def check_enough(
    source: str,
    lesion: np.ndarray,
    malignant: np.ndarray,
    sensitivity: float | None,
    specificity: float | None,
    advice: str,
) -> None:
    """Raise `DatasetError` if there are too few lesions to set a threshold for either target."""
    for rows, kind, figure, target in (
        (malignant, "malignant", "sensitivity", sensitivity),
        (~malignant, "other", "specificity", specificity),
    ):
        found, needed = len(set(lesion[rows])), max(2, cases_needed(target or 0))
        if target and found < needed:
            raise DatasetError(
                f"A {figure} of {100 * target:g}% needs at least {needed:,} {kind} lesions, and "
                f"{source} has {found:,} that can be used, which is {needed - found:,} short. "
                f"Choose a lower --{figure}, or {advice}"
            )
