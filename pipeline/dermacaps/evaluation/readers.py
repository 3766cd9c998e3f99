"""A clinician against the model, on the images that both judged, with paired intervals."""

from typing import Any

import numpy as np

from dermacaps.calibration.fitting import sensitive_threshold
from dermacaps.datasets.calls import Opinions
from dermacaps.evaluation import metrics
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.metrics import Difference, Mean, Statistic
from dermacaps.evaluation.shares import mcnemar


def shared_cases(cases: Cohort, opinions: Opinions) -> tuple[Cohort, np.ndarray]:
    """The cases that the clinician judged, and the opinion of each."""
    given = np.array([opinions.values.get(match.case.path) for match in cases.matches], float)
    return cases[~np.isnan(given)], given[~np.isnan(given)]


def compare_reader(judged: Cohort, opinions: Opinions) -> dict[str, Any]:
    """Both sides' figures on answered, labelled images. A `difference` is model less reader."""
    cases, given = shared_cases(judged, opinions)
    malignant, benign = cases.malignant, cases.benign
    tree: dict[str, Any] = {
        "kind": "call" if opinions.are_calls else "score",
        "images": len(cases),
        "malignant": int(malignant.sum()),
        "without_opinion": len(judged) - len(cases),
    }
    sides: list[dict[str, Statistic]]
    if opinions.are_calls:
        sides = [_shares(cases, flagged) for flagged in (cases.flagged, given == 1)]
        tree |= _agreement(cases, given == 1)
    else:
        sides = [{"auc": metrics.auc(s, malignant, benign)} for s in (cases.probability, given)]
    model, reader = sides
    tree |= {"model": model, "reader": reader}
    tree["difference"] = {name: Difference(model[name], reader[name]) for name in model}
    return estimate(tree, cases.unit)


def _shares(cases: Cohort, flagged: np.ndarray) -> dict[str, Statistic]:
    return {
        "sensitivity": Mean(flagged, cases.malignant),
        "specificity": Mean(~flagged, cases.benign),
        "melanoma_sensitivity": Mean(flagged, cases.melanoma),
    }


def _agreement(cases: Cohort, called: np.ndarray) -> dict[str, Any]:
    """Who flagged what, McNemar's tests, and the model when it is as sensitive as the reader."""
    flagged, malignant = cases.flagged, cases.malignant
    cells = {
        "both": flagged & called,
        "model_only": flagged & ~called,
        "reader_only": ~flagged & called,
        "neither": ~flagged & ~called,
    }
    among = {
        "sensitivity": malignant,
        "specificity": cases.benign,
        "melanoma_sensitivity": cases.melanoma,
    }
    matched = None
    if called[malignant].any() and cases.benign.any():
        end = sensitive_threshold(cases.probability, malignant, [], called[malignant].mean())
        spared = Mean(cases.probability < end, cases.benign)
        matched = {"threshold": end, "specificity": spared}
    return {
        "flagged_by": {
            kind: {name: int(np.sum(cell & rows)) for name, cell in cells.items()}
            for kind, rows in (("malignant", malignant), ("harmless", cases.benign))
        },
        "p_value": {
            name: mcnemar(flagged[rows], called[rows], cases.unit[rows]) if rows.any() else None
            for name, rows in among.items()
        },
        "at_readers_sensitivity": matched,
    }
