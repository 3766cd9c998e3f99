"""Several runs on the same images, with paired intervals for their differences."""

from collections.abc import Sequence
from typing import Any

from dermacaps.batch.run import Run
from dermacaps.evaluation.bootstrap import estimate
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.metrics import Difference
from dermacaps.evaluation.statistics import diagnosis, statistics

_COMPARED = {
    "malignancy": (
        *("auc", "average_precision", "sensitivity", "specificity", "balanced_accuracy"),
        *("expected_calibration_error", "brier"),
    ),
    "melanoma": ("auc", "sensitivity"),
    "diagnosis": ("balanced_accuracy",),
    "masks": ("dice", "jaccard"),
}


def compare(runs: Sequence[Run], cohorts: Sequence[Cohort]) -> dict[str, Any]:
    """Each run's figures, and each later run's less the first's.

    They are taken on the images that every run answered and no model has seen. Where there are
    none, seen images are used, and `seen` says so.
    """
    answered = [
        {match.case.path: row for row, match in enumerate(cohort.matches) if cohort.answered[row]}
        for cohort in cohorts
    ]
    seen = {match.case.path for cohort in cohorts for match in cohort.matches if match.seen}
    common = set(answered[0]).intersection(*answered[1:])
    paths = sorted(common - seen or common)
    chosen = [
        cohort[[rows[path] for path in paths]]
        for cohort, rows in zip(cohorts, answered, strict=True)
    ]
    tree: dict[str, Any] = {}
    for number, (run, cohort) in enumerate(zip(runs, chosen, strict=True)):
        every = statistics(cohort, run.record) | {"diagnosis": diagnosis(cohort, run.record)}
        own = {kind: {n: every[kind][n] for n in names} for kind, names in _COMPARED.items()}
        entry: dict[str, Any] = {
            "run": str(run.folder),
            "model": run.record.model.model_dump(),
            **own,
        }
        entry["unanswered"] = int((~cohorts[number].answered).sum())
        if number:
            entry["difference"] = {
                kind: {name: Difference(own[kind][name], tree["0"][kind][name]) for name in names}
                for kind, names in _COMPARED.items()
            }
        tree[str(number)] = entry
    return {
        "images": len(paths),
        "malignant": int(chosen[0].malignant.sum()),
        "seen": bool(common) and common <= seen,
        "runs": list(estimate(tree, chosen[0].unit).values()),
    }
