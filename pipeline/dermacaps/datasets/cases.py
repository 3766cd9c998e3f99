"""What a data set holds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, TypeAlias

from dermacaps.datasets.sheets import column_name, read_sheet
from dermacaps.errors import DatasetError

Split: TypeAlias = Literal["train", "val", "test"]


@dataclass(frozen=True, slots=True)
class Case:
    """One image file, and what is known of it."""

    id: str  # the file's stem, which files in other folders may share
    path: Path
    label: str | None = None  # see `dermacaps.datasets.labels`
    mask: Path | None = None
    lesion: str | None = None
    patient: str | None = None
    split: Split | None = None
    sex: str | None = None
    age: float | None = None  # years
    site: str | None = None
    source: str | None = None
    dx_type: str | None = None  # how the diagnosis was confirmed
    skin_tone: str | None = None  # on whichever scale the table uses

    @property
    def unit(self) -> str:
        """The largest known unit that it belongs to: its patient, its lesion, or itself."""
        return self.patient or self.lesion or str(self.path)


class Fault(StrEnum):
    """The kinds of problem, in the words that head their lists."""

    TERM = "Diagnoses that were not understood, and so are in no figure"
    TABLE = "Tables or columns that were not used"
    NO_ID = "Table rows without an image id"
    MISSING = "Images that a table lists, with no file"
    AMBIGUOUS = "Rows or masks that fit several files"
    CONFLICT = "Images with contradictory entries"
    VALUE = "Values that were not understood"
    UNLABELLED = "Images with no label, or an unknown or indeterminate one"
    NOT_DERMOSCOPY = "Images that a table says are not dermoscopy, which are left out"
    UNREADABLE = "Unreadable files"
    DUPLICATE = "Duplicate images"
    LEAK = "Lesions or patients in two parts"


@dataclass(frozen=True)
class Problem:
    fault: Fault
    detail: str  # names the file, and the line of a table


def by_fault(problems: Sequence[Problem]) -> dict[Fault, list[str]]:
    """The details of each kind of problem that occurs."""
    lists = {fault: [p.detail for p in problems if p.fault is fault] for fault in Fault}
    return {fault: details for fault, details in lists.items() if details}


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: Path
    cases: tuple[Case, ...]  # sorted by path
    tables: tuple[Path, ...] = ()  # those that were used
    pairs: tuple[tuple[Path, Path], ...] = ()  # images that a table lists as duplicates
    fixed_split: bool = False  # a table gave the parts, not the folders' names
    problems: tuple[Problem, ...] = ()
    terms: tuple[tuple[str, str], ...] = ()  # each distinct wording of a diagnosis, and its label
    not_dermoscopy: tuple[Case, ...] = ()  # by a table's `image_type`; they are not in `cases`
    # Each image's cell, in those of the columns that were asked for that a table has.
    columns: dict[str, dict[Path, str]] = field(default_factory=dict, hash=False)

    def column(self, name: str) -> dict[Path, str]:
        """One of `columns`. Raises `DatasetError`, naming those that there are, if it is absent."""
        if name not in self.columns:
            sheets = map(read_sheet, self.tables)
            names = dict.fromkeys(spelt for sheet in sheets for spelt in sheet.columns.values())
            unused = [problem.detail for problem in self.problems if problem.fault is Fault.TABLE]
            if column_name(name) in map(column_name, names):
                raise DatasetError(f"No row with the column '{name}' fits an image. Check the ids.")
            raise DatasetError(
                f"No table of {self.name} has the column '{name}'. The columns are: "
                + "\n".join([f"{', '.join(names) or 'none'}.", *unused])
            )
        return self.columns[name]

    def relative(self, case: Case) -> str:
        """A case's path within the data set, with forward slashes."""
        return "/".join(case.path.parts[len(self.folder.parts) :])
