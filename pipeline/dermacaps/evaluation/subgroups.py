"""Which subgroup each case is in: by what every data set may say, and by a user's own columns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from dermacaps.datasets import Case, Dataset
from dermacaps.datasets.files import fold
from dermacaps.datasets.sheets import column_name, is_missing, number
from dermacaps.errors import DatasetError

Grouping: TypeAlias = Callable[[Case], str | None]
"""The name of a case's group, or None if that is unknown."""

_AGE_BANDS = {30: "0–29", 45: "30–44", 60: "45–59", 75: "60–74", np.inf: "75+"}
_MOST_GROUPS = 30  # of one kind; a free-text column's rarer values are pooled
_MOST_GRADES = 10  # distinct numbers; a column with more, and with fractions, is a measurement

GROUPINGS: dict[str, Grouping] = {
    "source": lambda case: case.source,
    "diagnosis": lambda case: case.label,
    "sex": lambda case: case.sex,
    "age": lambda case: (
        None if case.age is None else next(b for end, b in _AGE_BANDS.items() if case.age < end)
    ),
    "site": lambda case: case.site,
    "skin_tone": lambda case: case.skin_tone,
}


def asked_for(dataset: Dataset, cases: Sequence[Case], by: Sequence[str]) -> dict[str, Grouping]:
    """A grouping of these cases for each column in `by`, under its key in `metrics.json`."""
    usual = {column_name(kind): kind for kind in GROUPINGS}
    found = {}
    for column in by:
        kind = usual.get(column_name(column), "")
        names = [GROUPINGS[kind](case) for case in cases] if kind else []
        given = dataset.columns.get(column, {}) if any(names) else dataset.column(column)
        cells = [given.get(case.path, "") for case in cases]
        # `site` may be the column that the body site was read from, or it may name hospitals.
        if any(names) and (
            not given or len(set(zip(cells, names, strict=True))) == len(set(cells))
        ):
            found[kind] = GROUPINGS[kind]
        elif all(map(is_missing, cells)):
            raise DatasetError(f"The column '{column}' is empty for every image that is evaluated.")
        else:
            own = {case.path: cell for case, cell in zip(cases, cells, strict=True)}
            found[f"{column} (column)" if any(names) else kind or column] = _grouping(own)
    return found


def members(names: Sequence[str | None]) -> dict[str, list[int]]:
    """The rows of each group, or nothing if no row has a name. Numbers come in their order."""
    common = dict(Counter(filter(None, names)).most_common(_MOST_GROUPS))
    rows = defaultdict(list)
    for row, name in enumerate(names if common else ()):
        rows["unknown" if not name else name if name in common else "other"].append(row)

    def order(name: str) -> tuple[bool, float, str]:
        start = number(name.partition(" to ")[0])
        return name not in common, np.inf if start is None else start, name.casefold()

    return {name: rows[name] for name in sorted(rows, key=order)}


def _grouping(cells: Mapping[Path, str]) -> Grouping:
    """Cells that differ only in case, spaces or the spelling of a number are one group."""
    counts = Counter(cell for cell in cells.values() if not is_missing(cell))
    numbers = {cell: value for cell in counts if (value := number(cell)) is not None}
    if len(numbers) == len(counts):
        names = _number_groups(numbers, counts)
    else:
        spellings: dict[str, str] = {}
        tidy = {cell: " ".join(cell.split()) for cell, _ in counts.most_common()}
        names = {cell: spellings.setdefault(fold(text), text) for cell, text in tidy.items()}
    return lambda case: names.get(cells.get(case.path, ""))


def _number_groups(numbers: dict[str, float], counts: Counter[str]) -> dict[str, str]:
    """A group for each grade or code. Measurements are grouped by quartile."""
    distinct = np.unique(list(numbers.values()))
    if len(distinct) <= (_MOST_GRADES if (distinct % 1).any() else _MOST_GROUPS):
        return {cell: f"{value:.15g}" for cell, value in numbers.items()}
    values = np.array([numbers[cell] for cell in counts.elements()])
    cuts = np.quantile(values, [0.25, 0.5, 0.75])
    quarter = np.searchsorted(cuts, values)
    spans = {
        q: "{:g} to {:g}".format(*np.quantile(values[quarter == q], [0, 1])) for q in {*quarter}
    }
    return {cell: spans[np.searchsorted(cuts, value)] for cell, value in numbers.items()}
