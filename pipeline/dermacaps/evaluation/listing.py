"""`cases.csv`: a row for each image file, from which the report's figures can be made again."""

import csv
import math
from pathlib import Path
from typing import Any

from dermacaps.batch.run import as_text, replacing
from dermacaps.datasets.files import stem
from dermacaps.errors import DatasetError
from dermacaps.evaluation.flow import Entry
from dermacaps.evaluation.study import Study

CASES = "cases.csv"

_COLUMNS = (
    *("image", "path", "left_out", "label", "malignant", "status", "malignancy_probability"),
    *("risk", "outcome", "warnings", "jaccard", "split", "patient", "lesion", "group"),
    *("lesion_group", "lesion_probability", "lesion_risk"),
)
_OUTCOMES = {  # by whether it is malignant, and whether it was flagged
    (True, True): "caught",
    (True, False): "missed",
    (False, True): "false_alarm",
    (False, False): "spared",
}


def check_replaceable(out: Path) -> None:
    """Raise `DatasetError` if the folder has a `cases.csv` that is not an earlier evaluation's."""
    if (path := out / CASES).is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            header = file.readline()
        if not all(name in header for name in ("left_out", "malignancy_probability")):
            raise DatasetError(f"{path} would be overwritten. Give --out another folder.")


def write_cases(out: Path, files: list[Entry], study: Study) -> None:
    """Write the table, sorted by path. No cell is one that a spreadsheet would run."""
    answers = _answers(study)
    rows = sorted((_row(entry, answers, study) for entry in files), key=lambda row: row["path"])
    kinds = [f"by_{kind}" for kind in study.groupings]
    columns = [*_COLUMNS, *(kind for kind in kinds if any(row.get(kind) for row in rows))]
    columns += [f"reader_{name}" for name in study.readers]
    with replacing(out / CASES) as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _answers(study: Study) -> dict[Path, dict[str, Any]]:
    """The cells that only an eligible, scored image has."""
    found = {}
    for role, cohort in study.images.items():
        combined = {match.lesion: match.prediction for match in study.lesions[role].matches}
        for row, match in enumerate(cohort.matches):
            answer = (match.malignant, bool(cohort.flagged[row]))
            found[match.case.path] = {
                "outcome": _OUTCOMES.get(answer) if cohort.answered[row] else None,
                "jaccard": float(cohort.jaccard[row]),
                "group": match.unit,
                "lesion_group": match.lesion,
                "lesion_probability": combined[match.lesion].malignancy_probability,
                "lesion_risk": combined[match.lesion].risk,
            }
    return found


def _row(entry: Entry, answers: dict[Path, dict[str, Any]], study: Study) -> dict[str, Any]:
    row: dict[str, Any] = {"left_out": entry.left_out}
    if prediction := entry.prediction:
        row |= {
            "image": stem(prediction.path),
            "path": prediction.path,
            "status": prediction.status,
            "malignancy_probability": prediction.malignancy_probability,
            "risk": prediction.risk,
            "warnings": " ".join(prediction.warnings),
        }
    if case := entry.case:
        row |= {name: getattr(case, name) for name in ("label", "split", "patient", "lesion")}
        row |= {"image": case.id, "path": study.dataset.relative(case)}
        row["malignant"] = None if entry.malignant is None else int(entry.malignant)
        row |= {f"by_{kind}": name_of(case) for kind, name_of in study.groupings.items()}
        row |= {f"reader_{name}": r.values.get(case.path) for name, r in study.readers.items()}
        row |= answers.get(case.path, {})
    return row


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return None
    return as_text(value) if isinstance(value, str) else value
