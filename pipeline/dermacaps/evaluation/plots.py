"""The reports' plots, each as the text of an SVG file."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from dermacaps.bundle import Thresholds
from dermacaps.evaluation import formatting
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.pages import legible
from dermacaps.evaluation.shares import share_interval

_INK, _ACCENT, _GREY = "#1f5a96", "#b3541e", "#55616b"
_READER_COLOURS = ("#1b7f5c", "#7a4a9e", "#8a6d00", "#b0306a")
_SQUARE = (4.6, 4.6)  # inches
_GROUP_SIZE, _MOST_GROUPS = 15, 10  # of the calibration plot's points
_LABEL_WIDTH = 36  # characters


def roc(
    cases: Cohort, thresholds: Thresholds, readers: Mapping[str, tuple[np.ndarray, np.ndarray]]
) -> str:
    """The ROC curve with the two thresholds marked. Each reader has its truths and its opinions."""
    malignant, probability = cases.malignant, cases.probability
    with _canvas(_SQUARE) as (figure, svg):
        _frame(
            axes := figure.subplots(), "Harmless lesions flagged (1 − specificity)", "Sensitivity"
        )
        axes.plot(*roc_curve(malignant, probability)[:2], color=_INK, label="Model", clip_on=False)
        for (band, threshold), marker in zip(thresholds, "os", strict=True):
            flagged = probability >= threshold
            point = flagged[~malignant].mean(), flagged[malignant].mean()
            label = f"{band.capitalize()} starts ({formatting.percent(threshold)})"
            axes.plot(*point, marker, color=_ACCENT, label=label, clip_on=False)
        for (name, (truth, given)), colour in zip(readers.items(), cycle(_READER_COLOURS)):
            points, style = roc_curve(truth, given)[:2], "--"
            if set(given) <= {0, 1}:
                points, style = (given[~truth].mean(), given[truth].mean()), "D"
            axes.plot(*points, style, color=colour, label=_short(f"Reader {name}"), clip_on=False)
        axes.legend(loc="lower right", frameon=False)
    return svg.getvalue()


def calibration(
    curve: Sequence[dict[str, Any]],
    probability: np.ndarray,
    malignant: np.ndarray,
    units: np.ndarray,
) -> str:
    """The smooth curve and its band, groups of equal size, and where the probabilities lie."""
    with _canvas((_SQUARE[0], _SQUARE[1] + 0.7)) as (figure, svg):
        axes, below = figure.subplots(2, sharex=True, height_ratios=(6, 1))
        _frame(axes, "", "Share that was malignant")
        if curve:
            at = [point["probability"] for point in curve]
            _band(axes, at, [point["malignant_share"] for point in curve], "Smoothed")
        count = np.clip(len(probability) // _GROUP_SIZE, 1, _MOST_GROUPS)
        cuts = np.quantile(probability, np.arange(1, count) / count)
        group = np.searchsorted(cuts, probability)
        for place, index in enumerate(np.unique(group)):
            rows = group == index
            mean, truth = probability[rows].mean(), malignant[rows]
            axes.plot([mean] * 2, share_interval(truth, units[rows]), color=_ACCENT, linewidth=1)
            label = None if place else "Groups of images"
            axes.plot(mean, truth.mean(), "o", color=_ACCENT, ms=4, label=label, clip_on=False)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
        for rows, sign, colour in ((malignant, 1, _ACCENT), (~malignant, -1, _INK)):
            counts, edges = np.histogram(probability[rows], 50, (0, 1))
            below.stairs(sign * counts / max(1, counts.max()), edges, fill=True, color=colour)
        below.set(xlabel="Probability of malignancy", ylim=(-1.05, 1.05))
        below.set_yticks([0.5, -0.5], ["malignant", "harmless"], fontsize=8)
        below.tick_params(axis="y", length=0)
    return svg.getvalue()


def decision(curve: Sequence[dict[str, Any]]) -> str:
    """Net benefit by threshold, against a biopsy of every lesion and of none."""
    at = [point["threshold"] for point in curve]
    top = max(max(p["treat_all"], p["net_benefit"]["high"] or 0) for p in curve)
    with _canvas(_SQUARE) as (figure, svg):
        axes = figure.subplots()
        _band(axes, at, [point["net_benefit"] for point in curve], "Biopsy from this probability")
        for key, style, colour, label in (
            ("unless_low", "-.", _ACCENT, "Biopsy unless low"),
            ("treat_all", "--", _GREY, "Biopsy all"),
            ("treat_none", "-", "black", "Biopsy none"),
        ):
            axes.plot(at, [point[key] for point in curve], style, color=colour, lw=1.2, label=label)
        top = top if top > 0 else 0.01
        axes.set(xlim=(0, at[-1]), ylim=(-0.1 * top, 1.35 * top), ylabel="Net benefit")
        axes.set_xlabel("Least chance of cancer that justifies a biopsy")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.legend(loc="upper right", frameon=False)
    return svg.getvalue()


def forest(by: Mapping[str, Mapping[str, Any]], whole: Mapping[str, Any]) -> str:
    """Each subgroup's figures and their intervals, beside those of the `whole`."""
    rows: list[tuple[str, Any]] = []
    for kind, groups in by.items():
        rows += [(_short(kind), None)]
        rows += [(f"{_short(name)} ({g['images']:,})", g) for name, g in groups.items()]
    with _canvas((9.6, 0.8 + 0.26 * len(rows))) as (figure, svg):
        panels = figure.subplots(1, 3, sharey=True, gridspec_kw={"wspace": 0.06})
        for axes, name in zip(panels, ("sensitivity", "specificity", "auc"), strict=True):
            axes.axvline(whole["malignancy"][name]["value"], linestyle=":", color=_GREY)
            for row, (_, group) in enumerate(rows):
                if group and (own := group["malignancy"][name])["value"] is not None:
                    axes.plot([own["low"], own["high"]], [row] * 2, color=_INK)
                    axes.plot(own["value"], row, "o", color=_INK, ms=5, clip_on=False)
            left, right = axes.get_xlim()
            axes.set(xlim=(max(0, left), min(1, right)), ylim=(len(rows) - 0.5, -0.5))
            axes.set_xlabel(formatting.TITLES[name])
            axes.tick_params(axis="y", length=0)
        panels[0].set_yticks(range(len(rows)), [title for title, _ in rows])
        for label, (_, group) in zip(panels[0].get_yticklabels(), rows, strict=True):
            label.set_fontweight("normal" if group else "bold")
    return svg.getvalue()


@contextmanager
def _canvas(size: tuple[float, float]) -> Iterator[tuple[Figure, io.StringIO]]:
    """A figure, and the buffer that holds its SVG once the block has ended."""
    style: dict[Any, Any] = {
        "svg.hashsalt": "dermacaps",  # Otherwise its ids are random.
        "svg.fonttype": "none",  # Text stays text, which a journal can edit.
        "text.parse_math": False,  # A user's dollar signs are no formula.
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.fontsize": 9,
    }
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, svg = Figure(figsize=size, layout="constrained"), io.StringIO()
        yield figure, svg
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _frame(axes: Axes, x: str, y: str) -> None:
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=x, ylabel=y)
    axes.plot([0, 1], [0, 1], ":", color=_GREY, linewidth=1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _band(axes: Axes, at: list[float], figures: list[formatting.Figure], label: str) -> None:
    value, low, high = np.array([list(figure.values()) for figure in figures], float).T
    axes.fill_between(at, low, high, color=_INK, alpha=0.15, linewidth=0)
    axes.plot(at, value, color=_INK, label=label)


def _short(text: str) -> str:
    plain = " ".join(legible(text).split())
    return plain if len(plain) <= _LABEL_WIDTH else plain[: _LABEL_WIDTH - 1] + "…"
