"""What acting on the probabilities would do: operating points, and the decision curve."""

from typing import Any

import numpy as np

from dermacaps.calibration.fitting import at_share, cases_needed, sensitive_threshold
from dermacaps.calibration.points import SENSITIVITIES, biopsies_per_cancer, misses_per_1000
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.formatting import figure
from dermacaps.evaluation.metrics import Mean, Unbounded

# Nobody would want more than an even chance of cancer before taking a biopsy.
DECISION_THRESHOLDS = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 51)))


def decisions(cases: Cohort, low_end: float, prevalence: float | None) -> dict[str, Any]:
    """The operating points and the decision curve of answered, labelled `cases`.

    `low_end` is the model's own threshold. Without a `prevalence`, that of the cases is taken.
    """
    malignant, probability = cases.malignant, cases.probability
    if malignant.all() or not malignant.any():
        return {"operating_points": [], "operating_point": None, "decision_curve": []}
    share, cancers = prevalence or float(malignant.mean()), len(set(cases.lesion[malignant]))

    def point(target: float | None, threshold: float, flagged: np.ndarray) -> dict[str, Any]:
        caught, spared = Mean(flagged, malignant), Mean(~flagged, ~malignant)
        return {
            "target_sensitivity": target,
            "enough_cancers": not target or cancers >= cases_needed(target),
            "threshold": threshold,
            "prevalence": share,
            "sensitivity": caught,
            "specificity": spared,
            "biopsies_per_cancer": Unbounded(
                lambda draws: biopsies_per_cancer(caught(draws), spared(draws), share)
            ),
        }

    ends = {aim: sensitive_threshold(probability, malignant, [], aim) for aim in SENSITIVITIES}
    tree = {
        "operating_points": [point(aim, end, probability >= end) for aim, end in ends.items()],
        "operating_point": point(None, low_end, cases.flagged),
        "decision_curve": _decision_curve(cases, share),
    }
    found = estimate(tree, cases.unit)
    for entry in (*found["operating_points"], found["operating_point"]):
        ends_of = (entry["sensitivity"][key] for key in ("value", "high", "low"))
        entry["misses_per_1000"] = figure(*(misses_per_1000(each, share) for each in ends_of))
    return found


def _decision_curve(cases: Cohort, prevalence: float) -> list[dict[str, Any]]:
    """Net benefit: cancers found per lesion, less needless biopsies at the threshold's odds."""
    malignant, every = cases.malignant, np.ones(len(cases), bool)
    weights = at_share(np.ones(len(cases)), malignant, prevalence)
    curve = []
    for threshold in DECISION_THRESHOLDS:
        worth = weights * np.where(malignant, 1, -threshold / (1 - threshold))
        curve.append(
            {
                "threshold": threshold,
                "net_benefit": Unbounded(Mean(worth * (cases.probability >= threshold), every)),
                "unless_low": float(np.mean(worth * cases.flagged)),
                "treat_all": float(worth.mean()),
                "treat_none": 0.0,
            }
        )
    return curve
