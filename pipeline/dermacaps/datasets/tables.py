"""What the columns of a label, metadata or split table mean."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from dermacaps.datasets.cases import Fault, Problem, Split
from dermacaps.datasets.labels import FULL_NAMES, INDETERMINATE, is_blank, parse, words
from dermacaps.datasets.sheets import (
    ID_COLUMNS,
    LESION_ID,
    Sheet,
    UnusableTable,
    number,
    read_sheet,
)
from dermacaps.datasets.terms import Terms
from dermacaps.datasets.wording import read_diagnosis
from dermacaps.errors import DatasetError

SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_LABEL_COLUMN = re.compile(
    r"dx|diagnos(is|es|tic)\d?|iddx\d|labels?|class(name)?|category|groundtruth|truth|target"
    r"|histology|(histo)?pathology|benignmalignant|(is)?malignan(t|cy)"
)
_YES_NO_COLUMN = re.compile(r"target|(is)?malignan(t|cy)")
_FIELDS = {
    "lesion": ("lesionid", "lesion"),
    "patient": ("patientid", "patient"),
    "split": ("split", "partition", "subset", "set"),
    "sex": ("sex", "gender"),
    "age": ("age", "ageapprox"),
    "site": (
        *("localization", "localisation", "anatomsitegeneral", "anatomsitegeneralchallenge"),
        *("anatomsite1", "bodysite", "site", "region"),
    ),
    "source": ("source", "dataset", "attribution"),
    "dx_type": ("dxtype", "diagnosisconfirmtype"),
    "skin_tone": ("skintone", "skintoneclass", "fitzpatrickskintype", "fitzpatrick"),
    "image_type": ("imagetype",),
    "pair": ("imageb", "imagename2"),
}
_SYNONYMS = {
    "sex": {"m": "male", "f": "female"},
    "dx_type": {"histopathology": "histo"},
}
_ANSWERS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    image: str  # an id, a file name or a path; empty in a table of lesions
    claims: tuple[str, ...]  # the label that each column gives, if any
    fields: dict[str, str | float]  # by `Case`'s names, "pair" and "image_type"
    terms: dict[str, str]  # the label of each diagnosis that it spells out
    cells: dict[str, str]  # of the columns that the caller asked for, by compared name


def read_table(
    path: Path,
    is_image: Callable[[str], object],
    terms: Terms,
    wanted: Collection[str] = (),
    opinions: Collection[str] = (),
) -> tuple[list[Row], list[Problem]]:
    """A table's rows, and what in it was left out. Raises DatasetError where it is ambiguous.

    The cells of the `wanted` columns are kept. Those that are `opinions` are never taken as labels.
    """
    sheet = read_sheet(path)
    if "submission" in path.name.lower() or "malignancyprobability" in sheet.columns:
        raise UnusableTable("it holds predictions, not labels.")
    # Such a name may mean something else: `path` can be a pathology result.
    names = [name for name in ID_COLUMNS if name in sheet.columns]
    ids = next((n for n in names if any(is_image(cells[n]) for _, cells in sheet.rows)), names[0])
    by_lesion = ids == LESION_ID and not any(is_image(cells[ids]) for _, cells in sheet.rows)
    fields = {
        field: present[0]
        for field, spellings in _FIELDS.items()
        if (present := [name for name in spellings if name in sheet.columns])
    }
    kept = [name for name in wanted if name in sheet.columns]
    others = {name: spelt for name, spelt in sheet.columns.items() if name not in opinions}
    labels = _LabelColumns(path, Sheet(others, sheet.rows), terms)
    if not (fields or kept or labels.named or labels.one_hot):
        raise UnusableTable(
            f"none of its columns ({', '.join(sheet.columns.values())}) is known. "
            "Name the label column `diagnosis` or `malignant`."
        )
    rows = []
    problems = [
        Problem(Fault.TABLE, f"{path.name}: the column '{sheet.columns[name]}' holds numbers.")
        for name in labels.ignored
    ]
    for line, cells in sheet.rows:
        if not cells[ids]:
            problems.append(Problem(Fault.NO_ID, f"{path.name}, line {line}"))
            continue
        if any("\ufffd" in cells[name] for name in (ids, *fields.values(), *labels.named, *kept)):
            raise DatasetError(f"{path}, line {line}, is not UTF-8 text. Save it as CSV UTF-8.")
        values = {}
        for field, column in fields.items():
            if is_blank(cell := cells[column]):
                continue
            if (value := _value(field, cell)) is not None:
                values[field] = value
            else:
                problems.append(Problem(Fault.VALUE, f"{path.name}, line {line}: {field} '{cell}'"))
        image = "" if by_lesion else cells[ids]
        own = {name: cells[name] for name in kept}
        rows.append(Row(line, image, labels.claims(line, cells), values, labels.terms(cells), own))
    return rows, problems


def _value(field: str, cell: str) -> str | float | None:
    if field == "age":
        age = number(cell)
        return age if age is not None and 0 <= age <= 125 else None
    if field == "split":
        return SPLITS.get(cell.casefold())
    if field in ("lesion", "patient", "pair"):
        return cell
    text = " ".join(cell.casefold().split())
    return _SYNONYMS.get(field, {}).get(text, text)


class _LabelColumns:
    """Columns that name a label, and columns that are named after one and hold 0 or 1."""

    def __init__(self, path: Path, sheet: Sheet, own: Terms) -> None:
        self.path, self.own = path, own
        self.columns = sheet.columns
        self.named = [name for name in sheet.columns if _LABEL_COLUMN.fullmatch(name)]
        self.one_hot = {
            name: label
            for name, spelling in sheet.columns.items()
            if name not in self.named
            and (label := INDETERMINATE if name == "unk" else parse(spelling))
            in (*FULL_NAMES, INDETERMINATE)
        }
        # Beside a column of diagnoses, numbers in `label` or `class` are only their indices.
        numbered = [
            name
            for name in self.named
            if any(number(cells[name]) not in (None, 0, 1) for _, cells in sheet.rows)
            or (
                not _YES_NO_COLUMN.fullmatch(name)
                and any(number(cells[name]) is not None for _, cells in sheet.rows)
            )
        ]
        self.ignored = numbered if len(numbered) < len(self.named) + len(self.one_hot) else []
        self.named = [name for name in self.named if name not in self.ignored]
        classes = sorted(label or "" for label in self.one_hot.values())
        # ISIC 2017 marks melanomas and seborrheic keratoses. The rest are nevi.
        self.otherwise = "nv" if classes == ["bkl", "mel"] else ""
        if len(classes) == 1 and not self.named:
            raise DatasetError(
                f"{path} says which images are {sheet.columns[next(iter(self.one_hot))]}, but not "
                "what the others are. Give it a column `malignant` (0 or 1) or `diagnosis`."
            )

    def terms(self, cells: dict[str, str]) -> dict[str, str]:
        """The label of each cell that is neither blank nor a yes or a no."""
        found = {}
        for cell in (cells[name] for name in self.named):
            if "?" not in cell and words(cell) in self.own:
                found[cell] = self.own[words(cell)]
            elif number(cell) is None and words(cell) not in _ANSWERS:
                found[cell] = read_diagnosis(cell) or ""
        return {cell: label for cell, label in found.items() if label}

    def claims(self, line: int, cells: dict[str, str]) -> tuple[str, ...]:
        spelt = self.terms(cells)
        claims = [
            spelt.get(cell)
            or {True: "malignant", False: "benign", None: ""}[self._flag(line, name, cell)]
            for name in self.named
            for cell in [cells[name]]
        ]
        flags = [self._flag(line, name, cells[name]) for name in self.one_hot]
        marked = [label for label, flag in zip(self.one_hot.values(), flags, strict=True) if flag]
        if not (marked or any(claims) or None in flags):
            marked = [self.otherwise]
        return (*claims, *marked)

    def _flag(self, line: int, column: str, cell: str) -> bool | None:
        if is_blank(cell):
            return None
        answer = _ANSWERS.get(words(cell), number(cell))
        if answer not in (0, 1):
            raise DatasetError(
                f"{self.path}, line {line}: '{cell}' in the column '{self.columns[column]}' is "
                "neither 0 nor 1. Correct it, write diagnoses by name and not by number, or move "
                "the file away if it holds no labels."
            )
        return answer == 1
