"""Figures as text, for reports, model cards and the terminal."""

import math
from typing import Any, TypeAlias

import numpy as np

Figure: TypeAlias = dict[str, Any]
"""A `value`, and the `low` and `high` ends of its 95% interval. Each may be None."""

TITLES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "expected_calibration_error": "Expected calibration error",
    "brier": "Brier score",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
    "melanoma_sensitivity": "Melanoma sensitivity",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "sensitivity_at_high": "Cancers rated high",
    "specificity_at_high": "Harmless lesions below high",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "f1": "F1",
    "geometric_mean": "Geometric mean",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "dice": "Dice",
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Thresholded Jaccard",
}
POINT_COLUMNS = {  # an operating point's figures, each with its title and its format
    "sensitivity": ("Sensitivity", ".1%"),
    "specificity": ("Specificity", ".1%"),
    "biopsies_per_cancer": ("Biopsies per cancer", ".1f"),
    "misses_per_1000": ("Misses per 1,000", ".2f"),
}


def figure(value: float = math.nan, low: float | None = None, high: float | None = None) -> Figure:
    """A figure as `metrics.json` has it. One that is not finite is undefined."""
    parts = {"value": value, "low": low, "high": high}
    return {
        key: float(part) if part is not None and math.isfinite(value) else None
        for key, part in parts.items()
    }


def with_interval(figure: Figure, sign: str = "", style: str = ".3f") -> str:
    """A figure and its interval as text, or a dash if it is undefined."""
    if figure["value"] is None:
        return "–"
    if figure["low"] is None:
        return f"{figure['value']:{sign}z{style}} (too few cases)"
    value, low, high = (f"{figure[key]:{sign}z{style}}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def percent(share: float) -> str:
    """A probability or a prevalence to three digits, however small it is."""
    return np.format_float_positional(100 * share, 3, fractional=False, trim="-") + "%"


def counted(number: int, noun: str) -> str:
    """Such as "1 image" or "1,200 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def point_cells(point: dict[str, Any]) -> dict[str, str]:
    """A bundle's `OperatingPoint` by column title, with any range over clinics in brackets."""
    cells = {"Low ends at": percent(point["threshold"])}
    for name, (title, style) in POINT_COLUMNS.items():
        least, most = point["ranges"].get(name, (None, None))
        text = with_interval({"value": point[name], "low": least, "high": most}, style=style)
        cells[title] = text if least != most else text.partition(" ")[0]
    return cells
