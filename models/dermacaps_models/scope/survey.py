"""The pictures that a scope model is fitted on, and what the pipeline sees in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from dermacaps import Pipeline
from dermacaps.assessment import Assessment
from dermacaps.datasets import files, read_dataset
from dermacaps.errors import DatasetError, ImageError
from dermacaps.formats.decode import Source, decode
from dermacaps_models.data.answers import on_every_core
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.recipe import ScopeRecipe
from dermacaps_models.scope import cameras, pictures

Kind = Literal["dermoscopy", "spoilt", "other", "photo", "bgr", "val"]

_ALTERED = ("spoilt", "bgr")
_BOXED = 0.15  # of the retaken pictures
FEWEST_FILES = 20  # in a folder of what is to be refused


@dataclass(frozen=True)
class Unwanted:
    """Files of what is to be refused, folder by folder."""

    photos: Sequence[Sequence[Path]]  # of skin, without a dermatoscope
    others: Sequence[Sequence[Path]]

    @classmethod
    def find(cls, photos: Sequence[Path], others: Sequence[Path]) -> Self:
        """List the folders' images. Raises `DatasetError` if one holds too few."""
        return cls(
            [_images(f, "--photos") for f in photos], [_images(f, "--others") for f in others]
        )


@dataclass(frozen=True)
class Shot:
    """One picture, the same whenever it is made."""

    kind: Kind
    seed: int
    path: Path | None = None
    source: str = ""
    retaken: bool = False


@dataclass(frozen=True)
class Survey:
    """Arrays have one row for each shot that could be read."""

    shots: np.ndarray
    kind: np.ndarray
    embedding: np.ndarray
    measurements: np.ndarray  # of dicts

    @classmethod
    def take(cls, pipeline: Pipeline, shots: Sequence[Shot], machine: Machine) -> Self:
        """Make each shot, and put it through the pipeline."""

        def one(shot: Shot) -> tuple[Shot, str, np.ndarray, dict[str, float]] | None:
            try:
                trace = _assess(pipeline, shot).trace
            except ImageError:
                return None
            return shot, shot.kind, trace.embedding, trace.measurements

        rows = [row for row in on_every_core(one, shots, machine, "scope") if row]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @property
    def source(self) -> np.ndarray:
        """Each shot's data set, or "" for what is to be refused."""
        return np.array([shot.source for shot in self.shots])

    @property
    def untouched(self) -> np.ndarray:
        """Whether each shot is a file as it is."""
        return np.array([not shot.retaken and shot.kind not in _ALTERED for shot in self.shots])

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, **{name: column[rows] for name, column in vars(self).items()})


def plan(corpus: Corpus, unwanted: Unwanted, recipe: ScopeRecipe, seed: int) -> list[Shot]:
    """Each source gives the same number of images, as far as it has them."""
    rng = np.random.default_rng(seed)
    shots: list[Shot] = []

    def add(kind: Kind, path: Path | None, source: str = "", retaken: bool = False) -> None:
        shots.append(Shot(kind, int(rng.integers(2**63)), path, source, retaken))

    def in_turn(folders: Sequence[Sequence[Path]], count: int) -> list[Path]:
        """So many files, from each folder by the root of its size, repeated if they must be."""
        shares = np.sqrt([len(paths) for paths in folders])
        return [
            paths[row]
            for paths, share in zip(folders, shares, strict=True)
            for row in np.resize(rng.permutation(len(paths)), round(count * share / shares.sum()))
        ]

    for number, (path, source) in enumerate(_evenly(corpus, "train", recipe.images, rng)):
        add("dermoscopy", path, source, retaken=number % 2 == 1)
        if number % 8 == 0:
            add("spoilt", path, source)
        if number % 8 in (1, 2) and recipe.scene:
            add("bgr", path, source, retaken=number % 2 == 1)
    for path, source in _evenly(corpus, "val", recipe.images // 2, rng):
        add("val", path, source)
    for number in range(recipe.drawn):
        add("other", None, retaken=number % 2 == 1)
    for number, path in enumerate(in_turn(unwanted.others, recipe.others)):
        add("other", path, retaken=number % 2 == 1)
    untouched: set[Path] = set()
    for path in in_turn(unwanted.photos, recipe.photos):
        retaken = path in untouched or rng.random() < 0.5
        add("photo", path, retaken=retaken)
        untouched |= set() if retaken else {path}
    return shots


def _images(folder: Path, option: str) -> list[Path]:
    """Of a folder with a split, the `train` part, so that the rest can measure the scope model."""
    has_images = any(kind is files.Kind.IMAGE for _, kind in files.walk(folder))
    cases = read_dataset(folder).cases if has_images else ()
    paths = [case.path for case in cases if case.split in (None, "train")]
    if len(paths) < FEWEST_FILES:
        raise DatasetError(
            f"{folder} holds {len(paths)} images, and {option} needs at least {FEWEST_FILES}."
        )
    return paths


def _evenly(
    corpus: Corpus, split: str, most: int, rng: np.random.Generator
) -> list[tuple[Path, str]]:
    part = corpus[corpus.split == split]
    turn = np.zeros(len(part))
    for source in np.unique(part.source):
        own = part.source == source
        # Cancers look the most like other things, so the detectors get as many as there are.
        sides = [own & part.malignant, own & ~part.malignant] if split == "train" else [own]
        order = np.concatenate([rng.permutation(side.sum()) for side in sides])
        rows = np.concatenate([np.flatnonzero(side) for side in sides])
        turn[rows[np.argsort(order, kind="stable")]] = np.arange(len(rows))
    chosen = rng.permutation(np.argsort(turn, kind="stable")[:most])
    return [(part.cases[row].path, str(part.source[row])) for row in chosen]


def picture(shot: Shot, rng: np.random.Generator, working_size: int) -> Source:
    """A shot's pixels, or its file if it is untouched."""
    if shot.path is None:
        image = pictures.picture(rng)
    elif shot.kind == "other":
        image = pictures.part_of(decode(shot.path, 2 * working_size).pixels, rng)
    elif shot.kind in _ALTERED or shot.retaken:
        image = decode(shot.path, 2 * working_size).pixels
    else:
        return shot.path
    if shot.kind == "spoilt":
        image = cameras.spoil(image, rng)
    if shot.retaken:
        # Some other pictures get a round field too, or it alone would pass for dermoscopy.
        dermatoscope = rng.random() < 0.5 if shot.kind == "other" else shot.kind != "photo"
        image = cameras.retake(image, rng, dermatoscope)
    return image[..., ::-1] if shot.kind == "bgr" else image


def _assess(pipeline: Pipeline, shot: Shot) -> Assessment:
    rng = np.random.default_rng(shot.seed)
    image = picture(shot, rng, pipeline.bundle.manifest.preprocessing.working_size)
    assessment = pipeline.predict(image, force=True)
    if shot.retaken and rng.random() < _BOXED:
        return pipeline.predict(image, box=assessment.box, force=True)
    return assessment
