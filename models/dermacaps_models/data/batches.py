"""Training batches. Each follows from the seed and its step alone, so a run can resume."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dermacaps.stages import guide
from dermacaps.stages.crop import warp
from dermacaps.stages.normalize import resize
from dermacaps_models.data.augment import Compose
from dermacaps_models.data.cache import column
from dermacaps_models.recipe import Jitter


@dataclass(frozen=True)
class Sampler:
    """Which rows of a cache make up a step."""

    rows: np.ndarray
    chances: np.ndarray
    size: int
    seed: tuple[int, ...]

    def __call__(self, step: int) -> tuple[np.ndarray, np.random.Generator]:
        rng = np.random.default_rng([*self.seed, step])
        return rng.choice(self.rows, self.size, p=self.chances), rng


@dataclass(frozen=True)
class MaskBatches:
    """Images at the guide's size, and their masks."""

    images: Path
    draw: Sampler
    augment: Compose
    pairs: float  # the share of the images that show two lesions

    def __call__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rows, rng = self.draw(step)
        _reseed(self.augment, rng)
        made = []
        for row in rows:
            image, mask = self._read(row)
            if rng.random() < self.pairs:
                both = zip((image, mask), self._read(rng.choice(rows)), strict=True)
                image, mask = (resize(np.hstack(parts), mask.shape) for parts in both)
            made.append(self.augment(image=image, mask=mask))
        return np.stack([m["image"] for m in made]), np.stack([m["mask"] for m in made])

    def _read(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        mask = np.array(column(self.images, "mask")[row])
        return guide.shrink(column(self.images, "image")[row], len(mask)), mask


@dataclass(frozen=True)
class Crops:
    """Augmented crops. The guide has seen the training masks, so its borders are jittered too."""

    lesions: Path
    size: int  # of the served crop
    reduced: int  # of the network's input
    jitter: Jitter
    augment: Compose

    def __call__(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        _reseed(self.augment, rng)
        return np.stack([self._one(row, rng) for row in rows])

    def _one(self, row: int, rng: np.random.Generator) -> np.ndarray:
        patch = column(self.lesions, "patch")[row]
        side = np.full(2, float(self.size))
        centre = len(patch) / 2 + side * rng.normal(0, self.jitter.shift, 2)
        side *= np.exp(rng.normal(0, self.jitter.zoom) + rng.normal(0, self.jitter.stretch, 2))
        if rng.random() < self.jitter.cut_share:  # as a narrower frame would
            side[rng.integers(2)] *= rng.uniform(self.jitter.cut, 1)
        degrees = 90.0 * rng.integers(4)
        if rng.random() < self.jitter.rotation_share:
            degrees += rng.uniform(-self.jitter.rotation, self.jitter.rotation)
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]), 1]
        box = np.r_[centre - side / 2, centre + side / 2]
        image = self.augment(image=warp(patch, box, (self.size,) * 2, turn))["image"]
        return resize(image, (self.reduced,) * 2)


@dataclass(frozen=True)
class CachedViews:
    """Features of a few crops of each image, made ahead by an extractor that is not trained."""

    views: tuple[Path, ...]

    def __call__(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        views = [
            column(self.views[k], "features") for k in rng.integers(len(self.views), size=len(rows))
        ]
        return np.stack([view[row] for view, row in zip(views, rows, strict=True)])


@dataclass(frozen=True)
class LabelBatches:
    """Inputs, the classes that each label allows, and each input's share in a blend (mixup)."""

    inputs: Crops | CachedViews
    allowed_classes: np.ndarray
    draw: Sampler
    mixup: float
    teacher_logits: np.ndarray | None = None  # another classifier's logits, which then come last

    def __call__(self, step: int) -> tuple[np.ndarray, ...]:
        rows, rng = self.draw(step)
        shares = np.where(rng.random(len(rows)) < self.mixup, rng.uniform(0.5, 1, len(rows)), 1)
        batch = self.inputs(rows, rng), self.allowed_classes[rows], shares.astype(np.float32)
        return batch if self.teacher_logits is None else (*batch, self.teacher_logits[rows])


def _reseed(augment: Compose, rng: np.random.Generator) -> None:
    augment.set_random_seed(int(rng.integers(2**31)))
