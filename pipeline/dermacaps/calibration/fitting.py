"""Fitting probabilities and risk thresholds to cases that a model was not trained on."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from dermacaps.bundle import Calibration, Thresholds

_PRIOR = 0.5  # pull towards no change, in cases; keeps a few separable cases from giving certainty


def clinics(names: np.ndarray, malignant: np.ndarray, sensitivity: float) -> np.ndarray:
    """Each case's clinic. Those with too few cancers to show this sensitivity are taken as one."""
    _, clinic = np.unique(names, return_inverse=True)
    enough = np.bincount(clinic, malignant) >= cases_needed(sensitivity)
    return np.where(enough[clinic], clinic, -1)


def alike(clinic: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1, of which each clinic holds the same share."""
    _, index, counts = np.unique(clinic, return_inverse=True, return_counts=True)
    return len(clinic) / len(counts) / counts[index]


def at_share(weights: np.ndarray, malignant: np.ndarray, share: float) -> np.ndarray:
    """Weights with the same sum, of which malignant cases hold `share`, if both sides are there."""
    if malignant.all() or not malignant.any():
        return weights
    held = weights[malignant].sum() / weights.sum()
    return weights * np.where(malignant, share / held, (1 - share) / (1 - held))


def alike_at_share(clinic: np.ndarray, malignant: np.ndarray, share: float) -> np.ndarray:
    """Weights by which each clinic counts alike, and its malignant cases hold `share` of it."""
    weights = alike(clinic)
    for name in np.unique(clinic):
        rows = clinic == name
        weights[rows] = at_share(weights[rows], malignant[rows], share)
    return weights


def fit_calibration(
    logits: np.ndarray,
    malignant: np.ndarray,
    classes: np.ndarray,
    prevalence: float,
    clinic: np.ndarray | None = None,
) -> Calibration:
    """One temperature, and one offset for the malignant `classes`, by maximum likelihood.

    Only whether each case is `malignant` counts, so binary labels will do. Each `clinic` counts
    alike, and is weighted to the `prevalence` by itself, so that none brings its case mix along.
    """
    clinic = np.zeros(len(logits)) if clinic is None else clinic
    weights = at_share(alike_at_share(clinic, malignant, prevalence), malignant, prevalence)

    def cost(point: np.ndarray) -> float:
        scaled = logits / np.exp(point[0])
        odds = logsumexp(scaled[:, classes], 1) - logsumexp(scaled[:, ~classes], 1) + point[1]
        misfit = weights @ np.logaddexp(0, np.where(malignant, -odds, odds))
        return float(misfit + _PRIOR * (point[0] ** 2 + 0.1 * point[1] ** 2))

    log_temperature, offset = minimize(cost, np.zeros(2), method="Nelder-Mead", tol=1e-7).x
    return Calibration(
        temperature=np.exp(log_temperature),
        offsets=np.where(classes, offset, 0).tolist(),
        prevalence=prevalence,
    )


def cases_needed(sensitivity: float) -> int:
    """The fewest malignant cases of which even the lowest is a threshold with this sensitivity."""
    return math.ceil(sensitivity / max(1 - sensitivity, 1e-6) - 1e-6)


def fit_thresholds(
    probability: np.ndarray,
    malignant: np.ndarray,
    guarded: Sequence[np.ndarray],
    sensitivity: float,
    specificity: float,
    cautious: bool = False,
    clinic: np.ndarray | None = None,
    in_each: float = 0,
) -> Thresholds:
    """`low` ends where the malignant cases, and each `guarded` group, keep the sensitivity.

    `high` starts where the other cases reach the specificity.
    """
    high = specific_threshold(probability, malignant, specificity, clinic)
    end = sensitive_threshold(
        probability, malignant, guarded, sensitivity, cautious, clinic, in_each
    )
    return Thresholds(intermediate=min(end, high), high=high)


def sensitive_threshold(
    probability: np.ndarray,
    malignant: np.ndarray,
    guarded: Sequence[np.ndarray],
    sensitivity: float,
    cautious: bool = False,
    clinic: np.ndarray | None = None,
    in_each: float = 0,
) -> float:
    """The highest threshold that this share of the malignant cases, and of each group, reaches.

    Each `clinic` counts alike, and none may fall below the sensitivity `in_each`. A new case falls
    below the k-th lowest of n with the chance k / (n + 1); `cautious` keeps that chance within the
    sensitivity.
    """
    clinic = np.zeros(len(probability)) if clinic is None else clinic

    def catching(group: np.ndarray, share: float) -> float:
        order = np.argsort(probability[group])
        allowed = (len(order) + cautious) * (1 - share) - cautious + 1e-9
        missed = np.searchsorted(alike(clinic[group])[order].cumsum(), allowed, "right")
        return float(probability[group][order[min(int(missed), len(order) - 1)]])

    groups = [group for group in (malignant, *guarded) if group.any()]
    ends = [catching(group, sensitivity) for group in groups]
    parts = (group & (clinic == name) for group in groups for name in np.unique(clinic))
    return min(ends + [catching(part, in_each) for part in parts if in_each and part.any()])


def specific_threshold(
    probability: np.ndarray,
    malignant: np.ndarray,
    specificity: float,
    clinic: np.ndarray | None = None,
) -> float:
    """The lowest threshold above this share of the other cases. Each `clinic` counts alike."""
    weights = None if clinic is None else alike(clinic[~malignant])
    passed = np.quantile(
        probability[~malignant], specificity, method="inverted_cdf", weights=weights
    )
    return float(np.nextafter(passed, 1))
