"""A CSV file as a spreadsheet saves it, to rows of named cells."""

import csv
import io
import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dermacaps.datasets.labels import FULL_NAMES, INDETERMINATE, is_blank, words
from dermacaps.datasets.wording import read_diagnosis
from dermacaps.errors import DatasetError

LESION_ID = "lesionid"
# Column names are compared without case, spaces or punctuation. The first that fits wins.
ID_COLUMNS = (
    *("path", "filepath", "imagepath", "imageid", "isicid", "imagename", "image", "imgid", "img"),
    *("filename", "file", "imagefile", "imagefilename", "photo", "imagea", "imagename1"),
    *("id", "name", LESION_ID),
)
WORKBOOKS = (".xlsx", ".xls", ".ods")
_TITLE_LINES = 20  # how far down the header may be


class UnusableTable(Exception):
    """A file that is no label table. Other tables beside it are still read."""


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, str]  # each compared name's spelling in the file
    rows: list[tuple[int, dict[str, str]]]  # a line number, and cells by compared name


def column_name(text: str) -> str:
    """A header's cell as it is compared: in lower case, with no spaces or punctuation."""
    return words(text).replace(" ", "")


def number(cell: str) -> float | None:
    """The finite number in a cell, which may have a decimal comma, or None."""
    plain = unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-")
    try:
        value = float(plain)
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in cell else None


def is_missing(cell: str) -> bool:
    """Whether a cell of a user's own column is blank. There, `none`, `?` and `+` are values."""
    return is_blank(cell) and cell.casefold() != "none" and not cell.startswith(("+", "?"))


def read_sheet(path: Path) -> Sheet:
    """Raises `UnusableTable` if it is no table of images, and `DatasetError` if it is ambiguous."""
    if path.suffix.lower() in WORKBOOKS:
        raise UnusableTable("workbooks are not read. Save it as CSV UTF-8.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise UnusableTable("it is not UTF-8 text. Save it as CSV UTF-8.")
    delimiter, header, skipped = _find_header(text)
    names = [column_name(cell) for cell in header]
    rows = []
    line = skipped
    try:
        for line, cells in islice(records(text, delimiter, strict=True), skipped, None):
            if not any(cells) or cells == header:
                continue
            if any(cells[len(header) :]):
                raise DatasetError(
                    f"{path}, line {line}, has more cells than the header. "
                    f"Put quotes around values that hold '{delimiter}'."
                )
            row = dict.fromkeys(names, "")
            for name, cell in zip(names, cells, strict=False):
                if name and row[name] not in ("", cell):
                    raise DatasetError(
                        f"{path} has two columns named '{name}', which differ on line {line}. "
                        "Rename one."
                    )
                row[name] = cell
            rows.append((line, row))
    except csv.Error as error:
        raise DatasetError(
            f"{path} cannot be read after line {line}: {error}. Look for a stray quote."
        ) from error
    return Sheet({name: cell for name, cell in zip(names, header, strict=True) if name}, rows)


def records(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each record's line number and cells."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _is_a_label(cell: str) -> bool:
    return cell[0] in "01" or read_diagnosis(cell) in (None, INDETERMINATE, *FULL_NAMES)


def _find_header(text: str) -> tuple[str, list[str], int]:
    """The delimiter, the columns' names, and how many records precede the first row."""
    start = text[: csv.field_size_limit() - 1]
    heads = {mark: [r for _, r in islice(records(start, mark), _TITLE_LINES)] for mark in ",;\t|"}
    headers = [
        (sum(map(bool, cells)), -index, delimiter, cells)
        for delimiter, head in heads.items()
        for index, cells in enumerate(head)
        if sum(map(bool, cells)) > 1 and any(column_name(cell) in ID_COLUMNS for cell in cells)
    ]
    if headers:
        _, index, delimiter, cells = max(headers)
        return delimiter, cells, 1 - index
    for delimiter, head in heads.items():  # ISIC 2016 has no header: an id, then a label
        for index, cells in enumerate(head):
            filled = [cell for cell in cells if cell]
            if len(filled) == 2 and _is_a_label(filled[1]):
                names = iter(("image", "label"))
                return delimiter, [next(names) if cell else "" for cell in cells], index
            if len(filled) > 1:
                break
    raise UnusableTable("it has no id column. Name that column `image_id`.")
