"""Tables of figures with their intervals, in Markdown."""

from collections.abc import Mapping
from typing import Any


def cell(figure: Any, digits: int = 3) -> str:
    """Text as it is, or one of `dermacaps.evaluation.bootstrap.estimate`'s figures."""
    if not isinstance(figure, Mapping):
        return str(figure)
    if figure["value"] is None:
        return "–"
    value, low, high = (f"{figure[part]:.{digits}f}" for part in ("value", "low", "high"))
    return f"{value} ({low} to {high})".replace("-", "−")


def print_table(corner: str, rows: Mapping[str, Mapping[str, Any]], digits: int = 3) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"| {' | '.join([corner, *columns])} |\n{'|---' * (len(columns) + 1)}|")
    for name, row in rows.items():
        print(f"| {' | '.join([name, *(cell(row.get(c, '–'), digits) for c in columns)])} |")
