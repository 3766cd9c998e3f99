"""95% intervals, in which a patient's or a lesion's images are not independent evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dermacaps.evaluation.formatting import Figure, figure
from dermacaps.evaluation.metrics import Concordance, Difference, Mean, Statistic, Unbounded
from dermacaps.evaluation.shares import TAIL, paired_interval, share_interval

RESAMPLES = 1000
_FEWEST = 4  # units; any fewer are all absent from over 2.5% of a larger set's resamples
_CELLS = 1_000_000  # images × resamples at a time


def estimate(tree: dict[str, Any], units: np.ndarray) -> dict[str, Any]:
    """A copy of nested dicts and lists, with each `Statistic` replaced by its value, low and high.

    `units` has each image's patient or lesion, which are resampled whole. All figures share the
    same resamples, so an interval for a difference is a paired one.
    """
    statistics, once = list(_leaves(tree)), np.ones((len(units), 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [statistic(once)[0] for statistic in statistics]
        defined = {k: value for k, value in enumerate(values) if np.isfinite(value)}
        bounds = {k: _closed_form(statistics[k], value, units) for k, value in defined.items()}
        resampled = [k for k, interval in bounds.items() if interval is None]
        samples = [[statistics[k](draws) for k in resampled] for draws in _draws(units)]
    enough = len(np.unique(units)) >= _FEWEST
    for k, own in zip(resampled, np.hstack(samples), strict=True):
        bounds[k] = _percentiles(statistics[k], own, enough)
    figures = (figure(value, *bounds.get(k) or ()) for k, value in enumerate(values))
    return _refill(tree, figures)


def _closed_form(
    statistic: Statistic, value: float, units: np.ndarray
) -> tuple[float, float] | None:
    """The interval of a share, of two shares' difference, or of an AUC that has no exception."""
    match statistic:
        case Mean(hits, among) if hits.dtype == bool:
            return share_interval(hits[among], units[among])
        case Difference(Mean(later, among), Mean(first, others)) if (
            later.dtype == first.dtype == bool and np.array_equal(among, others)
        ):
            return paired_interval(later[among], first[among], units[among])
        case Concordance(_, positive, negative) if value in (0, 1):
            # Every resample is as perfect. All that is known is that so many pairs were in order.
            pairs = min(len(np.unique(units[side])) for side in (positive, negative))
            if pairs >= _FEWEST:
                return share_interval(np.full(pairs, bool(value)), np.arange(pairs))
    return None


def _draws(units: np.ndarray) -> Iterator[np.ndarray]:
    names, unit = np.unique(units, return_inverse=True)
    random = np.random.default_rng(0)
    step = max(1, _CELLS // max(1, len(units)))
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        picks = random.integers(len(names), size=(len(names), size)) * size + np.arange(size)
        counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        yield counts[unit].astype(float)


def _percentiles(
    statistic: Statistic, samples: np.ndarray, enough: bool
) -> tuple[float, float] | None:
    defined = np.isfinite(samples)
    if enough and 1 - defined.mean() <= TAIL:
        low, high = np.quantile(samples[defined], [TAIL, 1 - TAIL])
        return low, high
    # The figure rests on so few units that resampling them would claim false precision.
    if isinstance(statistic, Unbounded):
        return None
    return (-1.0 if isinstance(statistic, Difference) else 0.0), 1.0


def _leaves(branch: Any) -> Iterator[Statistic]:
    if isinstance(branch, dict | list):
        for twig in branch.values() if isinstance(branch, dict) else branch:
            yield from _leaves(twig)
    elif callable(branch):
        yield branch


def _refill(branch: Any, figures: Iterator[Figure]) -> Any:
    if isinstance(branch, dict):
        return {name: _refill(twig, figures) for name, twig in branch.items()}
    if isinstance(branch, list):
        return [_refill(twig, figures) for twig in branch]
    return next(figures) if callable(branch) else branch
