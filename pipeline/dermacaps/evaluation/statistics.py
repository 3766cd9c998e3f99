"""The figures of one cohort of images, in the shape that `metrics.json` gives them."""

from typing import Any

import numpy as np

from dermacaps.batch.run import RunRecord, outcome
from dermacaps.bundle import Risk
from dermacaps.datasets.labels import parse
from dermacaps.evaluation import metrics, reliability
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.decisions import decisions
from dermacaps.evaluation.metrics import Mean
from dermacaps.evaluation.readers import compare_reader
from dermacaps.evaluation.study import Study
from dermacaps.evaluation.subgroups import members

_PER_LESION = (
    *("lesions", "malignant", "unlabelled", "refused", "failed", "outcomes"),
    *("malignancy", "melanoma", "bands"),
)


def describe(study: Study, role: str) -> dict[str, Any]:
    """The figures of the unseen images, or of those with another role, and of their subgroups."""
    cohort, lesions, record = study.images[role], study.lesions[role], study.run.record
    tree = statistics(cohort, record) | {
        "diagnosis": diagnosis(cohort, record),
        "bands": _bands(cohort),
        "misses": _misses(cohort),
        "statuses": _tally(cohort, [[match.prediction.status] for match in cohort.matches]),
        "warnings": _tally(cohort, [match.prediction.warnings for match in cohort.matches]),
    }
    whole, judged = estimate(tree, cohort.unit), cohort.judged

    def part(rows: Any) -> dict[str, Any]:
        return estimate(statistics(cohort[rows], record), cohort.unit[rows])

    cases = [match.case for match in cohort.matches]
    by = {
        kind: {name: part(rows) for name, rows in groups.items()}
        for kind, name_of in study.groupings.items()
        if (groups := members([name_of(case) for case in cases]))
    }
    # HAM10000's follow-up images are almost all easy nevi, which flatter every overall figure.
    subsets = {
        "without_vidir_molemax": [case.source != "vidir_molemax" for case in cases],
        "histo": [case.dx_type == "histo" for case in cases],
    }
    combined = (
        whole
        if lesions is cohort
        else estimate(statistics(lesions, record) | {"bands": _bands(lesions)}, lesions.unit)
    )
    return whole | {
        "calibration": _calibration(judged, whole["malignancy"], study.prevalence),
        **decisions(judged, record.model.thresholds.intermediate, study.prevalence),
        "per_lesion": {key: combined[key] for key in _PER_LESION},
        "readers": {name: compare_reader(judged, own) for name, own in study.readers.items()},
        "subsets": {name: part(rows) for name, rows in subsets.items() if len(set(rows)) == 2},
        "by": by,
    }


def statistics(cohort: Cohort, record: RunRecord) -> dict[str, Any]:
    """What every subgroup gets. An image is flagged unless it is rated `low`."""
    answered, probability = cohort.answered, cohort.probability
    malignant, benign = cohort.malignant & answered, cohort.benign & answered
    melanoma, other = cohort.melanoma & answered, cohort.other & answered
    known = malignant | benign
    thresholds, flagged = record.model.thresholds, cohort.flagged
    classes = [parse(label) for label in record.labels]
    overlap, compared = cohort.jaccard, ~np.isnan(cohort.jaccard)
    outcomes = np.array([outcome(match.prediction.status) for match in cohort.matches], str)
    return {
        **_count(cohort, np.ones(len(cohort), bool)),
        "lesions": len(np.unique(cohort.lesion)),
        "groups": len(np.unique(cohort.unit)),
        "unlabelled": int((~cohort.malignant & ~cohort.benign).sum()),
        "refused": _count(cohort, outcomes == "refused"),
        "failed": _count(cohort, outcomes == "failed"),
        "outcomes": {
            "caught": int(np.sum(malignant & flagged)),
            "missed": int(np.sum(malignant & ~flagged)),
            "spared": int(np.sum(benign & ~flagged)),
            "false_alarm": int(np.sum(benign & flagged)),
        },
        "malignancy": {
            "auc": metrics.auc(probability, malignant, benign),
            "average_precision": metrics.average_precision(probability, malignant, benign),
            **metrics.at_threshold(flagged, malignant, benign),
            "always_benign_accuracy": Mean(benign, known),
            "sensitivity_counting_unanswered": Mean(flagged, cohort.malignant),
            "expected_calibration_error": metrics.calibration_error(probability, malignant, benign),
            "brier": metrics.brier(probability, malignant, benign),
            **reliability.intercept_and_slope(
                probability[known], malignant[known], cohort.unit[known]
            ),
            "at_high": metrics.at_threshold(probability >= thresholds.high, malignant, benign),
        },
        "melanoma": {
            "images": int(cohort.melanoma.sum()),
            "auc": metrics.auc(cohort.diagnoses[:, classes.index("mel")], melanoma, other)
            if "mel" in classes
            else _undefined,
            "auc_by_malignancy": metrics.auc(probability, melanoma, other),
            "auc_against_benign": metrics.auc(probability, melanoma, benign & other),
            "sensitivity": Mean(flagged, melanoma),
        },
        "masks": {
            "images": int(compared.sum()),
            "not_compared": sum(bool(m.case.mask) for m in cohort.matches[~compared]),
            "dice": Mean(2 * overlap / (1 + overlap), compared),
            "jaccard": Mean(overlap, compared),
            "thresholded_jaccard": Mean(overlap * (overlap >= metrics.JACCARD_THRESHOLD), compared),
        },
    }


def diagnosis(cohort: Cohort, record: RunRecord) -> dict[str, Any]:
    """The likeliest class against the true one, where a label names just one class."""
    actual = np.where(cohort.answered, cohort.actual, -1)
    predicted, known = cohort.diagnoses.argmax(1), actual >= 0
    confusion = np.zeros((len(record.labels),) * 2, int)
    np.add.at(confusion, (actual[known], predicted[known]), 1)
    labelled = cohort.answered & (cohort.malignant | cohort.benign)
    return {
        "images": int(known.sum()),
        "accuracy": Mean(predicted == actual, known),
        "balanced_accuracy": metrics.mean_recall(predicted, actual),
        "auc": {
            label: metrics.auc(
                cohort.diagnoses[:, i], actual == i, labelled & ~cohort.fitting[:, i]
            )
            for i, label in enumerate(record.labels)
        },
        "confusion": {  # by true class, then by predicted class
            label: dict(zip(record.labels, row, strict=True))
            for label, row in zip(record.labels, confusion.tolist(), strict=True)
        },
    }


def _calibration(judged: Cohort, figures: dict[str, Any], stated: float | None) -> dict[str, Any]:
    share = judged.malignant.sum() / max(1, len(judged))
    return {
        "verdict": reliability.verdict(figures, share, stated),
        "expected": float(judged.probability.sum()),
        "observed": int(judged.malignant.sum()),
        "curve": reliability.curve(judged.probability, judged.malignant, judged.unit),
    }


def _undefined(draws: np.ndarray) -> np.ndarray:
    return np.full(draws.shape[1], np.nan)


def _count(cohort: Cohort, rows: np.ndarray) -> dict[str, int]:
    return {"images": int(rows.sum()), "malignant": int(cohort.malignant[rows].sum())}


def _bands(cohort: Cohort) -> dict[str, Any]:
    risks = np.array([match.prediction.risk for match in cohort.matches], str)
    labelled = cohort.answered & (cohort.malignant | cohort.benign)
    bands = {risk.value: labelled & (risks == risk.value) for risk in Risk}
    if (forced := labelled & (risks == "")).any():
        bands["forced"] = forced
    return {
        name: {**_count(cohort, rows), "malignant_share": Mean(cohort.malignant, rows)}
        for name, rows in bands.items()
    }


def _misses(cohort: Cohort) -> dict[str, Any]:
    """For each malignant diagnosis, how many images were rated `low` or got no answer."""
    malignant = cohort[cohort.malignant]
    missed = malignant.answered & ~malignant.flagged
    return {
        label: {
            "images": len(rows),
            "missed": int(missed[rows].sum()),
            "unanswered": int((~malignant.answered[rows]).sum()),
        }
        for label, rows in members([match.case.label for match in malignant.matches]).items()
    }


def _tally(cohort: Cohort, codes: list[Any]) -> dict[str, Any]:
    """How often each code occurs, among all the images."""
    tally = {}
    for code in sorted({code for row in codes for code in row}):
        rows = np.array([code in row for row in codes])
        tally[code] = {**_count(cohort, rows), "share": Mean(rows, np.ones_like(rows))}
    return tally
