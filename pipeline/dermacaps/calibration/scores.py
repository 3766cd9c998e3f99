"""One classifier's held-out scores, from which its thresholds can be set again without images."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from dermacaps.bundle import Bundle, CalibrationStatus, Risk, Thresholds, Validation
from dermacaps.calibration.fitting import sensitive_threshold, specific_threshold
from dermacaps.calibration.probabilities import log_odds

_DECIMALS = 5
_ROUNDING = 10.0**-_DECIMALS  # log-odds; a case this close to a threshold is the one that set it


@dataclass(frozen=True)
class Scores:
    """A `Validation` table as arrays, for one classifier."""

    cautious: bool
    leeway: float | None
    dataset: np.ndarray
    split: np.ndarray
    clinic: np.ndarray
    patient: np.ndarray
    lesion: np.ndarray
    malignant: np.ndarray
    guarded: np.ndarray
    least_risk: np.ndarray
    score: np.ndarray

    @classmethod
    def of(cls, bundle: Bundle) -> dict[str, Self]:
        """By classifier, for those whose scores the bundle holds."""
        found = {}
        for table in bundle.validation():
            shared: dict[str, Any] = {
                name: np.array(value) if isinstance(value, list) else value
                for name, value in table
                if name != "scores"
            }
            for name, classifier in bundle.manifest.classifiers.items():
                # An earlier release calibrates a classifier to a site and leaves its old scores.
                fits = (classifier.status is CalibrationStatus.THIS_SITE) == ("site" in table.split)
                if fits and name in table.scores:
                    found[name] = cls(**shared, score=np.array(table.scores[name]))
        return found

    def __getitem__(self, rows: np.ndarray) -> Self:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    @property
    def tuning(self) -> Self:
        """The cases that may set a threshold."""
        return self[self.split != "test"]

    @property
    def rated(self) -> Self:
        """The cases that the scope stage lets through."""
        return self[self.least_risk != ""]

    def lesions(self, malignant: bool) -> int:
        """How many malignant lesions there are, or how many others."""
        return len(np.unique(self.lesion[self.malignant == malignant]))

    def probability(self, prevalence: float) -> np.ndarray:
        """Each case's probability of malignancy at this prevalence."""
        return np.asarray(expit(self.score + logit(prevalence)))

    def risks(self, prevalence: float, thresholds: Thresholds) -> np.ndarray:
        """The bands that these cases would be served, if none is refused."""
        odds = self.score + logit(prevalence)
        flagged = (odds >= logit(thresholds.intermediate) - _ROUNDING) | (
            self.least_risk != Risk.LOW
        )
        high = odds > logit(thresholds.high) + _ROUNDING
        return np.select([high, flagged], [Risk.HIGH, Risk.INTERMEDIATE], Risk.LOW)

    def thresholds(
        self,
        prevalence: float,
        kept: Thresholds,
        sensitivity: float | None,
        specificity: float | None = None,
    ) -> Thresholds:
        """Thresholds by the rule that set the bundle's own. One with no target is `kept`."""
        probability = self.probability(prevalence)
        guarded = [self.guarded == label for label in set(self.guarded) - {""}]
        low_end, high = kept.intermediate, kept.high
        if specificity:
            start = specific_threshold(probability, self.malignant, specificity, self.clinic)
            high = expit(logit(start) + _ROUNDING)
        if sensitivity:
            in_each = max(0, 1 - self.leeway * (1 - sensitivity)) if self.leeway else 0
            end = sensitive_threshold(
                probability,
                self.malignant,
                guarded,
                sensitivity,
                self.cautious,
                self.clinic,
                in_each,
            )
            low_end = expit(logit(end) - _ROUNDING)
        return Thresholds(intermediate=min(low_end, high), high=high)


def tabulate(
    probabilities: Mapping[str, np.ndarray],
    prevalence: float,
    cautious: bool,
    leeway: float | None,
    **columns: np.ndarray,
) -> Validation:
    """The table that a bundle keeps, from each classifier's probabilities at this prevalence.

    `columns` are the table's other lists. The rows are sorted by score and the patients and
    lesions are numbered anew, so that neither leads back to a file.
    """
    order = np.argsort(next(iter(probabilities.values())), kind="stable")
    lists = {name: column[order].tolist() for name, column in columns.items()}
    for name in ("patient", "lesion"):
        numbers: dict[object, int] = {}
        lists[name] = [numbers.setdefault(key, len(numbers)) for key in lists[name]]
    scores = {
        name: (log_odds(probability[order]) - logit(prevalence)).round(_DECIMALS).tolist()
        for name, probability in probabilities.items()
    }
    return Validation(cautious=cautious, leeway=leeway, scores=scores, **lists)
