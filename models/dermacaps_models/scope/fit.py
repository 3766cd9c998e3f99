"""A scope model for a bundle."""

from pathlib import Path

from dermacaps.bundle import Bundle
from dermacaps_models.training.run import Run


def find_photos(folder: Path | None) -> list[Path]:
    return sorted(folder.iterdir()) if folder else []


def fit_scope(draft: Bundle, run: Run, photos: list[Path], base: Bundle | None) -> Bundle:
    return draft
