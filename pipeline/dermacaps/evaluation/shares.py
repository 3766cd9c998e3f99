"""95% score intervals for a share, and for the difference of two shares of the same cases.

Resampling would claim too much for these: every resample of "ten out of ten" is perfect too. Each
interval is that of as many independent cases as the clustered ones are worth.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

TAIL = 0.025
Z = float(ndtri(1 - TAIL))


def share_interval(hits: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """Wilson's interval for the share of `hits`; for a share of 0 or 1, Clopper and Pearson's."""
    share, cases = hits.mean(), len(hits) / _design_effect(hits, units)
    if share in (0, 1):
        bound = TAIL ** (1 / cases)
        return (bound, 1) if share else (0, 1 - bound)
    reach = Z * np.sqrt(cases * share * (1 - share) + Z**2 / 4)
    middle, whole = cases * share + Z**2 / 2, cases + Z**2
    return (middle - reach) / whole, (middle + reach) / whole


def paired_interval(later: np.ndarray, first: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """Tango's interval for the share of `later` less that of `first`.

    It leaves out 0 exactly where `mcnemar` is below 0.05.
    """
    gained, lost, cases = _discordant(later, first, units)

    def excess(difference: float) -> float:
        # The likeliest share of losses, given this difference, is the root of a quadratic.
        linear = (2 * cases - gained + lost) * difference - gained - lost
        root = np.sqrt(max(0, linear**2 + 8 * cases * lost * difference * (1 - difference)))
        variance = cases * ((root - linear) / (2 * cases) + difference * (1 - difference))
        return float(abs(gained - lost - cases * difference) / np.sqrt(max(variance, 1e-24)) - Z)

    found = (gained - lost) / cases
    low, high = (end if excess(end) <= 0 else brentq(excess, found, end) for end in (-1.0, 1.0))
    return low, high


def mcnemar(later: np.ndarray, first: np.ndarray, units: np.ndarray) -> float:
    """The two-sided p-value of McNemar's test that the two shares are equal."""
    gained, lost, _ = _discordant(later, first, units)
    return float(2 * ndtr(-abs(gained - lost) / np.sqrt(gained + lost))) if gained + lost else 1.0


def _discordant(
    later: np.ndarray, first: np.ndarray, units: np.ndarray
) -> tuple[float, float, float]:
    """The cases that only `later` has, those that only `first` has, and all, as if independent."""
    change = later.astype(int) - first
    effect = _design_effect(change, units)
    return np.sum(change > 0) / effect, np.sum(change < 0) / effect, len(change) / effect


def _design_effect(values: np.ndarray, units: np.ndarray) -> float:
    """How many of these images are worth one independent case.

    Few units with a rare outcome say little of how alike a unit's images are. So one imaginary
    unit joins them, by which a unit's images always agree. Without it, intervals of unequal
    clusters hold the truth as seldom as 83 times in 100.
    """
    _, unit = np.unique(units, return_inverse=True)
    at_worst = np.sum(np.bincount(unit) ** 2) / len(unit)
    if not np.ptp(deviations := values - values.mean()):
        return float(at_worst)
    measured = np.sum(np.bincount(unit, deviations) ** 2) / np.sum(deviations**2)
    telling = min(len(np.unique(unit[values != value])) for value in np.unique(values))
    return float(max(1, (telling * measured + at_worst) / (telling + 1)))
