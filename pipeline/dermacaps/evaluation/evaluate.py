"""Runs and a data set, to `metrics.json`, `cases.csv`, and `report.html` with its plots."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dermacaps.batch.run import PREDICTIONS, Run, replacing
from dermacaps.bundle import checksum
from dermacaps.datasets.calls import read_opinions
from dermacaps.datasets.cases import by_fault
from dermacaps.datasets.terms import read_terms
from dermacaps.errors import DatasetError
from dermacaps.evaluation.bootstrap import RESAMPLES
from dermacaps.evaluation.cohort import Cohort
from dermacaps.evaluation.comparison import compare
from dermacaps.evaluation.flow import entries, flow
from dermacaps.evaluation.lesions import by_lesion
from dermacaps.evaluation.listing import check_replaceable, write_cases
from dermacaps.evaluation.matching import match, read_truth, truth_of
from dermacaps.evaluation.report import write_report
from dermacaps.evaluation.statistics import describe
from dermacaps.evaluation.study import ROLES, Study
from dermacaps.evaluation.subgroups import asked_for

FORMAT_VERSION = 1
METRICS = "metrics.json"

_EXAMPLES = 20  # of each kind of problem; `dermacaps inspect` lists them all


def evaluate_runs(
    folders: Sequence[Path],
    truth: Path,
    split: str | None = None,
    out: Path | None = None,
    *,
    labels: Path | None = None,
    pictures: bool = False,
    by: Sequence[str] = (),
    readers: Sequence[str] = (),
    prevalence: float | None = None,
) -> dict[str, Any]:
    """Evaluate the first run, compare any others with it, and return what `metrics.json` holds.

    `labels` is a table of a site's own terms. With `pictures`, the report shows the worst cases.
    `by` names columns to form subgroups by, and `readers` columns of clinicians' calls or scores.
    Operating points and the decision curve assume the `prevalence`, or else the cases' own.
    """
    if prevalence is not None and not 0 < prevalence < 1:
        raise DatasetError("Give the prevalence as a share between 0 and 1, such as 0.05 for 5%.")
    runs = [Run.open(folder) for folder in folders]
    run, out = runs[0], out or runs[0].folder
    check_replaceable(out)
    dataset = read_truth(truth, run, labels, by, readers)
    opinions = {name: read_opinions(dataset, name, read_terms(labels)) for name in readers}
    matchings = [match(each, dataset, split) for each in runs]
    cohorts = [Cohort.of(r, m.matches) for r, m in zip(runs, matchings, strict=True)]
    matching, everything = matchings[0], cohorts[0]
    images = {role: everything[[m.seen == role for m in matching.matches]] for role in ROLES}
    study = Study(
        run=run,
        dataset=dataset,
        images=images,
        lesions={role: by_lesion(cohort, run) for role, cohort in images.items()},
        by=asked_for(dataset, [each.case for each in matching.matches], by),
        readers=opinions,
        prevalence=prevalence,
    )
    files = entries(matching, run)
    metrics = {
        "format_version": FORMAT_VERSION,
        "model": run.record.model.model_dump(),
        "options": run.record.options.model_dump(),
        "predictions_sha256": checksum(run.folder / PREDICTIONS),
        "dataset": dataset.name,
        "split": split,
        "stated_prevalence": prevalence,
        "resamples": RESAMPLES,
        "resampled_by": next(
            (
                kind
                for kind in ("patient", "lesion")
                if any(getattr(m.case, kind) for m in matching.matches)
            ),
            "image",
        ),
        "left_out": {
            "unscored": {
                "images": len(matching.unscored),
                "malignant": sum(truth_of(case, run) is True for case in matching.unscored),
            },
            "not_in_truth": matching.unmatched,
            "copies": matching.copies,
        },
        "problems": {
            fault.name.lower(): {
                "title": fault.value,
                "count": len(details),
                "examples": details[:_EXAMPLES],
            }
            for fault, details in by_fault(dataset.problems).items()
        },
        "flow": flow(files),
        **describe(study, ""),
        "seen": {role: describe(study, role) for role in ROLES if role and images[role]},
    }
    if len(runs) > 1:
        metrics["comparison"] = compare(runs, cohorts)

    out.mkdir(parents=True, exist_ok=True)
    write_report(out, metrics, study, pictures)
    write_cases(out, files, study)
    with replacing(out / METRICS) as file:
        print(json.dumps(metrics, indent=1, allow_nan=False), file=file)
    return metrics
