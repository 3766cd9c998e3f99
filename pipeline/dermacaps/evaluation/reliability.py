"""Whether probabilities mean what they say: calibration intercept, slope and a smooth curve.

Each is a logistic regression of the truth on the log-odds of the probability.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.special import expit, logit

from dermacaps.calibration.probabilities import log_odds
from dermacaps.evaluation.formatting import Figure, figure
from dermacaps.evaluation.shares import Z

# The spline's knots, as quantiles of the log-odds, by the least images of the rarer kind.
_KNOTS = {100: (0.05, 0.35, 0.65, 0.95), 30: (0.1, 0.5, 0.9), 0: (0.1, 0.9)}
_CURVE_POINTS = 50
_LEAST_INFORMATION = 1e-4  # below this, some term is free to grow without bound
_MATERIAL = np.log(1.25)  # a smaller error in the odds or in the slope is not called a fault
_EXCLUDED = np.log(1.6)  # the intervals must rule out an error of this size to earn trust


class Verdict(StrEnum):
    """What the intercept and the slope say of the probabilities."""

    TRUSTED = "trusted"
    UNDECIDED = "undecided"
    TOO_HIGH = "too_high"
    TOO_LOW = "too_low"
    TOO_EXTREME = "too_extreme"
    TOO_TIMID = "too_timid"


@dataclass(frozen=True)
class _Fit:
    terms: np.ndarray
    covariances: np.ndarray  # (2, terms, terms): of independent images, and of whole units

    def at(self, inputs: np.ndarray) -> np.ndarray:
        """(3, rows): the log-odds for (rows, terms) inputs, and the wider interval's two ends."""
        variance = np.einsum("ri,kij,rj->kr", inputs, self.covariances, inputs).max(0)
        return inputs @ self.terms + np.outer([0, -Z, Z], np.sqrt(variance))


def intercept_and_slope(
    probability: np.ndarray, malignant: np.ndarray, units: np.ndarray
) -> dict[str, Figure]:
    """The intercept is fitted with the slope held at 1. Ideally they are 0 and 1."""
    odds, ones = log_odds(probability), np.ones((len(malignant), 1))
    level = _regress(ones, malignant, units, offset=odds)
    line = _regress(np.c_[ones, odds], malignant, units)
    return {
        "calibration_intercept": figure(*level.at(np.array([[1]]))[:, 0]) if level else figure(),
        "calibration_slope": figure(*line.at(np.array([[0, 1]]))[:, 0]) if line else figure(),
    }


def curve(
    probability: np.ndarray, malignant: np.ndarray, units: np.ndarray
) -> list[dict[str, Any]]:
    """The malignant share along the probabilities' range, by a restricted cubic spline.

    Fewer cases get fewer knots. It is empty where not even a straight line can be fitted.
    """
    odds, rarer = log_odds(probability), min(malignant.sum(), (~malignant).sum())
    for least, quantiles in _KNOTS.items():
        knots = np.unique(np.quantile(odds, quantiles)) if rarer > least else np.empty(0)
        if len(knots) > 1 and (fit := _regress(_spline(odds, knots), malignant, units)):
            first, last = odds.min(), odds.max()
            # Half of the points are evenly spaced in log-odds, which resolves the small ones.
            even = log_odds(np.linspace(expit(first), expit(last), _CURVE_POINTS + 2)[1:-1])
            grid = np.unique(np.r_[np.linspace(first, last, _CURVE_POINTS), even])
            return [
                {"probability": float(at), "malignant_share": figure(*shares)}
                for at, shares in zip(
                    expit(grid), expit(fit.at(_spline(grid, knots))).T, strict=True
                )
            ]
    return []


def verdict(figures: dict[str, Figure], observed: float, stated: float | None = None) -> Verdict:
    """A fault is an error that is both material and outside its interval.

    `figures` are `intercept_and_slope`'s, for cases whose malignant share is `observed`. With a
    `stated` prevalence, the probabilities are judged for a clinic with that share.
    """
    intercept, slope = figures["calibration_intercept"], figures["calibration_slope"]
    faults, errors = [], []
    if intercept["value"] is not None:
        moved = logit(stated) - logit(observed) if stated else 0
        errors.append(np.array(list(intercept.values())) + moved)
        faults.append((Verdict.TOO_HIGH, Verdict.TOO_LOW))
    if slope["value"] is not None:
        errors.append(np.log(np.maximum(list(slope.values()), 1e-9)))
        faults.append((Verdict.TOO_EXTREME, Verdict.TOO_TIMID))
    for (value, low, high), (below, above) in zip(errors, faults, strict=True):
        if abs(value) > _MATERIAL and not low <= 0 <= high:
            return below if value < 0 else above
    is_narrow = len(errors) == 2 and np.abs(errors).max() <= _EXCLUDED
    return Verdict.TRUSTED if is_narrow else Verdict.UNDECIDED


def _spline(odds: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(rows, knots): a basis of the cubic splines that are straight beyond the outer knots."""
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = odds.clip(knots[0], knots[-1])
    return np.asarray(basis(inside) + basis(inside, 1) * (odds - inside)[:, None])


def _regress(
    inputs: np.ndarray, malignant: np.ndarray, units: np.ndarray, offset: np.ndarray | float = 0
) -> _Fit | None:
    """A logistic regression by maximum likelihood. None if the inputs separate the two kinds."""
    if malignant.all() or not malignant.any():
        return None

    def cost(terms: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ terms + offset
        misfit = np.logaddexp(0, np.where(malignant, -odds, odds)).sum()
        return misfit, (expit(odds) - malignant) @ inputs

    def information(terms: np.ndarray) -> np.ndarray:
        fitted = expit(inputs @ terms + offset)
        return np.asarray(inputs.T * (fitted * (1 - fitted)) @ inputs)

    start = np.zeros(inputs.shape[1])
    terms = minimize(cost, start, jac=True, hess=information, method="trust-exact", tol=1e-8).x
    if np.linalg.eigvalsh(information(terms))[0] < _LEAST_INFORMATION:
        return None
    independent = np.linalg.inv(information(terms))
    residuals = malignant - expit(inputs @ terms + offset)
    names, unit = np.unique(units, return_inverse=True)
    pulls = np.array([np.bincount(unit, residuals * column) for column in inputs.T])
    sandwich = independent @ pulls @ pulls.T @ independent * len(names) / max(1, len(names) - 1)
    return _Fit(terms, np.array([independent, sandwich]))
