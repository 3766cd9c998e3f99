"""What every part of a training run works from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from dermacaps.errors import DatasetError
from dermacaps_models.data.batches import Sampler
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.recipe import Recipe, Schedule

_VALIDATION_BATCH = 32


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    corpus: Corpus  # `train` and `val` only, in the order of the caches' rows
    work: Path
    machine: Machine
    generation: int = 0  # seeds the batches, so that training on does not repeat an earlier run

    @classmethod
    def prepare(cls, recipe: Recipe, corpus: Corpus, work: Path, machine: Machine) -> Self:
        """A run on the corpus's `train` and `val`, with its caches in `work`."""
        corpus = corpus[np.isin(corpus.split, ("train", "val"))]
        if not len(corpus):
            raise DatasetError("The data has no images in `train` or `val`.")
        return cls(recipe, corpus, work, machine)

    def rows(self, split: str, usable: np.ndarray) -> np.ndarray:
        """The rows of one part for which `usable` is true."""
        return np.flatnonzero((self.corpus.split == split) & usable)

    def draw(self, rows: np.ndarray, chances: np.ndarray, schedule: Schedule) -> Sampler:
        """This process's share of each step's batch."""
        size = max(2, schedule.batch_size // self.machine.world)  # batch norm needs two
        return Sampler(rows, chances, size, (self.recipe.seed + self.generation, self.machine.rank))

    def outputs(
        self, network: Callable[[torch.Tensor], torch.Tensor], inputs: np.ndarray
    ) -> np.ndarray:
        """A network's outputs for many inputs, computed a batch at a time."""
        batches = torch.from_numpy(inputs).split(_VALIDATION_BATCH)
        return (
            torch.cat([network(b.to(self.machine.device)).float() for b in batches]).cpu().numpy()
        )
