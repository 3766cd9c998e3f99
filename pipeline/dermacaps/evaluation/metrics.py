"""Figures of merit.

A `Statistic` takes how often each image was drawn, (images, resamples), and gives its value in
every resample at once, or NaN where it is undefined. A report needs some hundred thousand values,
which is why these are not calls to scikit-learn; the tests hold them to its answers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

CALIBRATION_BINS = 10
JACCARD_THRESHOLD = 0.65  # ISIC 2018 counts a lower index as 0

Statistic: TypeAlias = Callable[[np.ndarray], np.ndarray]


def dice(predicted_mask: np.ndarray, true_mask: np.ndarray) -> float:
    """Of two masks of one shape, where anything but 0 is lesion. Two empty masks agree fully."""
    index = jaccard(predicted_mask, true_mask)
    return 2 * index / (1 + index)


def jaccard(predicted_mask: np.ndarray, true_mask: np.ndarray) -> float:
    """Intersection over union. Two empty masks agree fully."""
    both = np.count_nonzero(np.logical_and(predicted_mask, true_mask))
    either = np.count_nonzero(np.logical_or(predicted_mask, true_mask))
    return float(both / either) if either else 1.0


def expected_calibration_error(truth: np.ndarray, probability: np.ndarray) -> float:
    """The gap between mean probability and malignant share, averaged over bins by their images."""
    positive = np.asarray(truth, bool)
    statistic = calibration_error(np.asarray(probability), positive, ~positive)
    return float(statistic(np.ones((len(positive), 1)))[0])


def calibration_bins(probability: np.ndarray) -> np.ndarray:
    """Each probability's bin, of `CALIBRATION_BINS` equally wide ones."""
    return np.digitize(probability, np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS)


@dataclass(frozen=True)
class Mean:
    """The mean of `values` over the images `among`. Of booleans, it is a share."""

    values: np.ndarray
    among: np.ndarray

    def __call__(self, draws: np.ndarray) -> np.ndarray:
        return (np.where(self.among, self.values, 0.0) @ draws) / (self.among @ draws)


@dataclass(frozen=True)
class Difference:
    """One statistic less another, within each resample."""

    later: Statistic
    first: Statistic

    def __call__(self, draws: np.ndarray) -> np.ndarray:
        return self.later(draws) - self.first(draws)


@dataclass(frozen=True)
class Unbounded:
    """A statistic that need not lie between 0 and 1. Of too few cases, it gets no interval."""

    statistic: Statistic

    def __call__(self, draws: np.ndarray) -> np.ndarray:
        return self.statistic(draws)


@dataclass(frozen=True)
class Concordance:
    """An AUC, with the two kinds of image that it ranks."""

    statistic: Statistic
    positive: np.ndarray
    negative: np.ndarray

    def __call__(self, draws: np.ndarray) -> np.ndarray:
        return self.statistic(draws)


def brier(probability: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> Statistic:
    """The mean squared distance between the probability and the truth."""
    return Mean((probability - positive) ** 2, positive | negative)


def auc(score: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> Statistic:
    """The chance that a positive image scores above a negative one. A tie counts half."""
    negatives = _ranked(score, negative)
    below = np.searchsorted(score[negatives], score[positive], "left")
    up_to = np.searchsorted(score[negatives], score[positive], "right")

    def statistic(draws: np.ndarray) -> np.ndarray:
        passed, weights = _running_total(draws[negatives]), draws[positive]
        wins = (weights * (passed[below] + passed[up_to])).sum(0) / 2
        return wins / (weights.sum(0) * passed[-1])

    return Concordance(statistic, positive, negative)


def average_precision(score: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> Statistic:
    """The mean, over positive images, of the precision with the threshold at that image."""
    positives, negatives = _ranked(score, positive), _ranked(score, negative)
    missed = np.searchsorted(score[positives], score[positives])
    cleared = np.searchsorted(score[negatives], score[positives])

    def statistic(draws: np.ndarray) -> np.ndarray:
        true, false = _running_total(draws[positives]), _running_total(draws[negatives])
        hits, alarms = true[-1] - true[missed], false[-1] - false[cleared]
        value = (draws[positives] * hits / np.maximum(hits + alarms, 1)).sum(0) / true[-1]
        return np.where(false[-1] > 0, value, np.nan)

    return statistic


def calibration_error(
    probability: np.ndarray, positive: np.ndarray, negative: np.ndarray
) -> Statistic:
    """The expected calibration error over the positive and negative cases, as a statistic."""
    known = positive | negative
    in_bin = calibration_bins(probability) == np.arange(CALIBRATION_BINS)[:, None]
    gaps = np.where(in_bin & known, positive - probability, 0.0)  # (bins, images)
    return lambda draws: np.abs(gaps @ draws).sum(0) / (known @ draws)


def at_threshold(
    flagged: np.ndarray, positive: np.ndarray, negative: np.ndarray
) -> dict[str, Statistic]:
    """The figures of a two-by-two table."""
    known = positive | negative
    sensitivity, specificity = Mean(flagged, positive), Mean(~flagged, negative)
    caught, claimed = flagged & positive, (flagged & known) * 1.0 + positive
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": Mean(positive, flagged & known),
        "npv": Mean(negative, ~flagged & known),
        "f1": lambda draws: 2 * (caught @ draws) / (claimed @ draws),
        "geometric_mean": lambda draws: np.sqrt(sensitivity(draws) * specificity(draws)),
        "accuracy": Mean(flagged == positive, known),
        "balanced_accuracy": lambda draws: (sensitivity(draws) + specificity(draws)) / 2,
    }


def mean_recall(predicted: np.ndarray, actual: np.ndarray) -> Statistic:
    """Balanced accuracy over the classes that were drawn. `actual` is -1 where it is unknown."""
    members = actual == np.unique(actual[actual >= 0])[:, None]  # (classes, images)
    right = members & (predicted == actual)

    def statistic(draws: np.ndarray) -> np.ndarray:
        drawn = members @ draws
        return np.nansum((right @ draws) / drawn, 0) / (drawn > 0).sum(0)

    return statistic


def _ranked(score: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.flatnonzero(chosen)[np.argsort(score[chosen])]


def _running_total(draws: np.ndarray) -> np.ndarray:
    """Row i is the sum of the rows before i."""
    return np.concatenate([np.zeros((1, draws.shape[1])), draws.cumsum(0)])
