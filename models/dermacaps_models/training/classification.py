"""Training the teachers, and the extractor and its head; or a head alone, on a kept extractor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from dermacaps.bundle import Bundle, checksum
from dermacaps.errors import DatasetError
from dermacaps_models.finetuning import weights
from dermacaps_models.networks.classifier import Classifier
from dermacaps_models.networks.extractor import Extractor
from dermacaps_models.networks.teacher import Teacher
from dermacaps_models.recipe import ClassifierRecipe, ExtractorRecipe, Schedule, TeacherRecipe
from dermacaps_models.training import cache, loop, losses, prepare
from dermacaps_models.training.augment import compose
from dermacaps_models.training.batches import CachedViews, Crops, LabelBatches
from dermacaps_models.training.corpus import digest
from dermacaps_models.training.run import Run


@dataclass(frozen=True)
class Classification:
    run: Run
    recipe: ClassifierRecipe
    guide: Path  # the graph whose borders place the crops
    start: Bundle | None = None  # whose weights are fine-tuned

    def with_extractor(self, recipe: ExtractorRecipe) -> Classifier:
        distillation = self.run.recipe.distillation
        folder = self._folder(self.recipe.name, self.recipe, recipe, distillation)
        teachers = distillation.teachers if distillation else {}
        torch.manual_seed(self.run.recipe.seed)
        extractor = Extractor(
            recipe.backbone, recipe.pretrained, recipe.per_image, recipe.drop_path
        )
        size = self.run.recipe.preprocessing.crop_size
        with torch.no_grad():
            features, _ = extractor.eval()(torch.zeros(1, size, size, 3))
        with torch.device("meta"):
            widths = [self._new_teacher(t, pretrained=False).width for t in teachers.values()]
        network = Classifier(extractor, self.recipe.head, features.shape[1:], self._classes, widths)
        if self.start:
            weights.load(network, self.start, self.recipe.name)
        if not loop.restore(network, folder):
            loss: Callable[..., Tensor] = losses.supervised
            if distillation:
                trained = [self.teacher(name, teacher) for name, teacher in teachers.items()]
                loss = losses.Distilled(trained, distillation)
            schedule, mixup = self.recipe.schedule, self.recipe.mixup
            self._fit(network, self._crops, self.served(self.val), loss, schedule, mixup, folder)
        return network.to(self.run.machine.device).eval()

    def on_features(self, extractor: Path) -> Classifier:
        """A head for a quantized extractor graph, trained on its cached features."""
        run, recipe = self.run, self.recipe
        key = digest(self._inputs_key, self.lesions.name, checksum(extractor), recipe.views)
        make = partial(_extract, extractor, self._crops, run.recipe.seed, recipe.views)
        features = cache.build(run.work / f"features-{key}", make, len(run.corpus), run.machine)
        served = cache.column(features, "views")[self.val, 0]
        torch.manual_seed(run.recipe.seed)
        network = Classifier(None, recipe.head, served.shape[1:], self._classes)
        if self.start:
            weights.load(network, self.start, self.recipe.name)
        folder = self._folder(recipe.name, recipe, checksum(extractor))
        if not loop.restore(network, folder):
            views = CachedViews(features)
            self._fit(
                network, views, served, losses.supervised, recipe.schedule, recipe.mixup, folder
            )
        return network.to(run.machine.device).eval()

    def teacher(self, name: str, recipe: TeacherRecipe) -> Teacher:
        folder = self._folder(name, recipe, self.recipe.sampling)
        torch.manual_seed(self.run.recipe.seed)
        network = self._new_teacher(recipe, recipe.pretrained)
        if not loop.restore(network, folder):
            served = self.served(self.val)
            self._fit(
                network,
                self._crops,
                served,
                losses.supervised,
                recipe.schedule,
                recipe.mixup,
                folder,
            )
        return network.to(self.run.machine.device).eval().requires_grad_(False)

    def served(self, rows: np.ndarray) -> np.ndarray:
        """The crops that the pipeline would make."""
        settings = self.run.recipe.preprocessing
        return np.stack([prepare.served_crop(self.lesions, settings, row) for row in rows])

    @cached_property
    def train(self) -> np.ndarray:
        return labelled_rows(self.run, "train")

    @cached_property
    def val(self) -> np.ndarray:
        return labelled_rows(self.run, "val")

    @cached_property
    def lesions(self) -> Path:
        size = self.run.recipe.preprocessing.guide_size
        return prepare.segmented(self.run.images, self.guide, size, self.run.machine)

    @cached_property
    def _crops(self) -> Crops:
        settings = self.run.recipe.preprocessing
        return Crops(self.lesions, settings, self.recipe.jitter, compose(self.recipe.augment))

    @cached_property
    def _inputs_key(self) -> str:
        whole = self.run.recipe.model_dump(include={"seed", "labels", "malignant", "preprocessing"})
        data = (self.run.corpus.fingerprint(), checksum(self.guide))
        return digest(whole, data, self.recipe.jitter, self.recipe.augment)

    def _folder(self, name: str, *depends_on: object) -> Path:
        start = [self.start.manifest.checksums] if self.start else []
        return self.run.work / f"{name}-{digest(self._inputs_key, *depends_on, *start)}"

    def _new_teacher(self, recipe: TeacherRecipe, pretrained: bool) -> Teacher:
        return Teacher(recipe.backbone, pretrained, recipe.size, recipe.drop_path, self._classes)

    @property
    def _classes(self) -> int:
        return len(self.run.recipe.labels)

    def _fit(
        self,
        network: nn.Module,
        inputs: Crops | CachedViews,
        served: np.ndarray,
        loss: Callable[..., Tensor],
        schedule: Schedule,
        mixup: float,
        folder: Path,
    ) -> None:
        draw = self.run.draw(self.train, self.recipe.sampling, schedule)
        loop.fit(
            network,
            batch=LabelBatches(inputs, self.run.corpus.fits, draw, mixup),
            loss=loss,
            validate=lambda net: self._figures(self.run.outputs(lambda x: net(x)[0], served)),
            images=len(self.train),
            schedule=schedule,
            folder=folder,
            machine=self.run.machine,
        )

    def _figures(self, logits: np.ndarray) -> dict[str, float]:
        """The score is the mean of each source's malignancy AUC, by the root of its size."""
        recipe, val = self.run.recipe, self.run.corpus[self.val]
        shares = softmax(logits.astype(np.float64), axis=1)
        malignancy = shares[:, np.isin(recipe.labels, recipe.malignant)].sum(1)
        groups = {s: val.source == s for s in np.unique(val.source)}
        groups = {s: rows for s, rows in groups.items() if 0 < val.malignant[rows].mean() < 1}
        groups = groups or {"pooled": np.ones(len(val), bool)}
        aucs = {
            f"auc {s}": roc_auc_score(val.malignant[r], malignancy[r]) for s, r in groups.items()
        }
        weights = [np.sqrt(rows.sum()) for rows in groups.values()]
        figures = {"score": float(np.average(list(aucs.values()), weights=weights)), **aucs}
        if (exact := val.fits.sum(1) == 1).any():
            truth, guess = val.fits[exact].argmax(1), shares[exact].argmax(1)
            recalls = [np.mean(guess[truth == label] == label) for label in np.unique(truth)]
            figures["balanced accuracy"] = float(np.mean(recalls))
        return figures


def labelled_rows(run: Run, split: str) -> np.ndarray:
    rows = run.rows(split, run.corpus.labelled)
    if len(set(run.corpus.malignant[rows])) < 2:
        raise DatasetError(
            f"`{split}` needs both malignant and other images, with labels that fit the recipe's "
            f"({', '.join(run.recipe.labels)}). `dermacaps inspect` shows what was found."
        )
    return rows


def _extract(graph: Path, crops: Crops, seed: int, views: int, row: int) -> dict[str, np.ndarray]:
    """The features of the served crop, then of augmented ones."""
    batch = crops(np.full(views, row), np.random.default_rng([seed, row]))
    batch[0] = prepare.served_crop(crops.lesions, crops.settings, row)
    return {"views": prepare.opened(graph)(batch)[0].astype(np.float16)}
