"""A column of a clinician's own opinions: calls such as "biopsy", or scores."""

import re
from dataclasses import dataclass
from pathlib import Path

from dermacaps.datasets.cases import Dataset
from dermacaps.datasets.labels import INDETERMINATE, is_malignant, words
from dermacaps.datasets.sheets import is_missing, number
from dermacaps.datasets.terms import Terms
from dermacaps.datasets.wording import read_diagnosis
from dermacaps.errors import DatasetError

_ACTION = r"biops(y|ied)|excis(e|ed|ion)|refer(red|ral)?|suspicious"
_CALLS = {
    True: rf"{_ACTION}|yes|y|true|positive|pos",
    False: rf"(no|not|non|do not) ({_ACTION})|no|n|false|negative|neg|harmless"
    r"|monitor|follow ?up|discharge|reassure|leave",
}


@dataclass(frozen=True)
class Opinions:
    """One clinician's opinions of the images that they judged. Higher is more suspicious."""

    values: dict[Path, float]
    are_calls: bool  # each is 1 for "malignant, or act on it" and 0 for the opposite


def read_opinions(dataset: Dataset, column: str, terms: Terms) -> Opinions:
    """Raises `DatasetError` for a cell that is not understood: no opinion is ever guessed."""
    cells = {path: cell for path, cell in dataset.column(column).items() if not is_missing(cell)}
    values, scores, spelt = {}, [], []
    for path, cell in cells.items():
        label = terms.get(words(cell))
        if not label and (score := number(cell.removesuffix("%"))) is not None:
            values[path] = score / 100 if cell.endswith("%") else score
            scores += [cell] if score not in (0, 1) or cell.endswith("%") else []
        elif label != INDETERMINATE:
            if (call := is_malignant(label) if label else _call(cell)) is None:
                raise DatasetError(
                    f"In the column '{column}', '{cell}' (for {path.name}) is neither a number, a "
                    "diagnosis nor a call such as `biopsy` or `monitor`. Correct it, or give its "
                    "label in a file for --labels."
                )
            values[path] = float(call)
            spelt.append(cell)
    if not values:
        raise DatasetError(f"The column '{column}' has no call or score for any image.")
    percentages = [cell for cell in scores if cell.endswith("%")]
    bare = [cell for cell in scores if (number(cell) or 0) > 1]
    for one, other in ((scores, spelt), (percentages, bare)):
        if one and other:
            raise DatasetError(
                f"The column '{column}' has both '{one[0]}' and '{other[0]}'. Give every image a "
                "call, or every image a score on one scale."
            )
    return Opinions(values, are_calls=not scores)


def _call(cell: str) -> bool | None:
    if "?" in cell:
        return None
    found = (call for call, spelling in _CALLS.items() if re.fullmatch(spelling, words(cell)))
    return next(found, is_malignant(read_diagnosis(cell)))
