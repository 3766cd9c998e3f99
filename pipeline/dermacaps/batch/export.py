"""Results as tables: `predictions.csv`, and the ISIC challenges' submission files."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from pathlib import Path

from dermacaps.batch.run import OK, PREDICTIONS, Result, RunError, as_text, replacing
from dermacaps.datasets.files import stem
from dermacaps.datasets.labels import DIAGNOSES
from dermacaps.stages.descriptors import Descriptors

# Each challenge's id column, and the class that fills each other column.
SUBMISSIONS: dict[int, tuple[str, dict[str, str | None]]] = {
    2018: ("image", {label.upper(): label for label in DIAGNOSES}),
    2019: (
        "image",
        {"AK" if label == "akiec" else label.upper(): label for label in DIAGNOSES}
        | {"SCC": None, "UNK": None},
    ),
    2020: ("image_name", {"target": "mel"}),
}


def write_predictions(
    run: Path, results: Iterable[Result], labels: Sequence[str], is_seen: Callable[[str], bool]
) -> None:
    descriptors = [field.name for field in fields(Descriptors)]
    header = ["image", "path", "status", "malignancy_probability", "risk", *map(as_text, labels)]
    with replacing(run / PREDICTIONS) as file:
        writer = csv.writer(file)
        writer.writerow([*header, "warnings", "mask", "seen", *descriptors, "message"])
        writer.writerows(
            [
                as_text(stem(result.path)),
                as_text(result.path),
                result.status,
                result.malignancy_probability,
                result.risk,
                *map(result.diagnoses.get, labels),
                " ".join(result.warnings),
                result.mask,
                "true" if is_seen(result.path) else "false",
                *map(result.descriptors.get, descriptors),
                as_text(result.message),
            ]
            for result in results
        )


def submission_file(run: Path, year: int) -> Path:
    return run / f"submission_{year}.csv"


def check_submission(year: int, labels: Sequence[str]) -> None:
    if year not in SUBMISSIONS:
        raise RunError(f"There is no submission format for {year}. Choose 2018, 2019 or 2020.")
    missing = [label for label in SUBMISSIONS[year][1].values() if label and label not in labels]
    if missing:
        raise RunError(
            f"An ISIC {year} submission needs the classes {', '.join(missing)}, which this model "
            "lacks. Leave out --submission, or choose another bundle."
        )


def write_submission(run: Path, results: Iterable[Result], year: int) -> None:
    """The scorers want a row for every image, so one without an answer gets equal probabilities."""
    id_column, columns = SUBMISSIONS[year]
    undecided = dict.fromkeys(DIAGNOSES, 1 / len(DIAGNOSES))
    with replacing(submission_file(run, year)) as file:
        writer = csv.writer(file)
        writer.writerow([id_column, *columns])
        for result in results:
            diagnoses = result.diagnoses if result.status == OK else undecided
            cells = [diagnoses[label] if label else 0.0 for label in columns.values()]
            writer.writerow([as_text(stem(result.path)), *cells])
