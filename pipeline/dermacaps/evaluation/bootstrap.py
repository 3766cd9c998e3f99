"""95% intervals, by drawing whole lesions: one lesion's images are not independent evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dermacaps.evaluation.metrics import Difference, Mean, Statistic

RESAMPLES = 1000
_TAIL = 0.025
_FEWEST = 4  # lesions; any fewer are all absent from over 2.5% of a larger set's resamples
_CELLS = 1_000_000  # images × resamples at a time


def estimate(tree: dict[str, Any], lesions: np.ndarray) -> dict[str, Any]:
    """A copy of nested dicts, with each `Statistic` replaced by its value, low and high.

    All share the same resamples, so an interval for a difference is a paired one.
    """
    statistics = list(_leaves(tree))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [statistic(np.ones((len(lesions), 1)))[0] for statistic in statistics]
        samples = np.hstack([[statistic(d) for statistic in statistics] for d in _draws(lesions)])
    figures = map(_figure, statistics, values, samples, [lesions] * len(statistics))
    return _refill(tree, figures)


def _draws(lesions: np.ndarray) -> Iterator[np.ndarray]:
    names, lesion = np.unique(lesions, return_inverse=True)
    random = np.random.default_rng(0)
    step = max(1, _CELLS // max(1, len(lesions)))
    for start in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - start)
        picks = random.integers(len(names), size=(len(names), size)) * size + np.arange(size)
        counts = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        yield counts[lesion].astype(float)


def _figure(
    statistic: Statistic, value: float, samples: np.ndarray, lesions: np.ndarray
) -> dict[str, float | None]:
    if np.isnan(value):
        return {"value": None, "low": None, "high": None}
    if np.isnan(samples).mean() > _TAIL or len(np.unique(lesions)) < _FEWEST:
        # The figure rests on so few lesions that resampling them would claim false precision.
        low, high = (-1.0 if isinstance(statistic, Difference) else 0.0), 1.0
    else:
        low, high = np.nanquantile(samples, [_TAIL, 1 - _TAIL])
    if isinstance(statistic, Mean) and statistic.values.dtype == bool and value in (0, 1):
        # Every resample of "ten out of ten" is perfect too, so take Clopper and Pearson's bound.
        bound = _TAIL ** (1 / len(np.unique(lesions[statistic.among])))
        low, high = (bound, 1) if value else (0, 1 - bound)
    return {"value": float(value), "low": float(low), "high": float(high)}


def _leaves(tree: dict[str, Any]) -> Iterator[Statistic]:
    for branch in tree.values():
        if isinstance(branch, dict):
            yield from _leaves(branch)
        elif callable(branch):
            yield branch


def _refill(branch: Any, figures: Iterator[dict[str, float | None]]) -> Any:
    if isinstance(branch, dict):
        return {name: _refill(twig, figures) for name, twig in branch.items()}
    return next(figures) if callable(branch) else branch
