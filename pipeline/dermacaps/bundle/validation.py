"""`validation.json`: the scores that a bundle's thresholds were set on, so that they can be moved.

It holds no id and no image. A bundle need not have it.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter, model_validator

from dermacaps.bundle.manifest import Record, Risk

VALIDATION = "validation.json"


class Validation(Record):
    """Held-out images and some classifiers' scores for them. Each list has an entry an image."""

    cautious: bool  # see `dermacaps.calibration.fitting.sensitive_threshold`
    leeway: float | None  # how many times the allowed share of misses any one clinic may have
    dataset: list[str]
    split: list[Literal["val", "test", "site"]]  # `test` only reports, and sets no threshold
    clinic: list[int]
    patient: list[int]  # or lesion, or image, where no better was known
    lesion: list[int]
    malignant: list[bool]
    guarded: list[str]  # its diagnosis, if that must reach the sensitivity by itself
    least_risk: list[Risk | Literal[""]]  # that its warnings allow; "" for a refused image
    # By classifier: the log-odds of malignancy less those of the prevalence, which cancels out.
    scores: dict[str, list[float]]

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        columns = [column for _, column in self if isinstance(column, list)]
        if len({len(column) for column in (*columns, *self.scores.values())}) != 1:
            raise ValueError("the lists must be of one length")
        return self


_TABLES = TypeAdapter(list[Validation])


def read_validation(path: Path) -> list[Validation]:
    """The tables in a `validation.json`."""
    return _TABLES.validate_json(path.read_bytes())


def write_validation(folder: Path, tables: list[Validation]) -> None:
    """Write the tables into a bundle's folder."""
    # It has no line end, which a checkout on Windows could change, and its checksum with it.
    (folder / VALIDATION).write_bytes(_TABLES.dump_json(tables))
