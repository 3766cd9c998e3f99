"""Training the teachers, an extractor and its head; a head alone; or a whole capsule network."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from dermacaps.bundle import Bundle
from dermacaps.errors import RecipeError
from dermacaps_models.data.batches import CachedViews, Crops, LabelBatches
from dermacaps_models.data.cache import column
from dermacaps_models.data.corpus import digest
from dermacaps_models.export import weights
from dermacaps_models.networks.capsnet import CapsNet
from dermacaps_models.networks.classifier import Classifier
from dermacaps_models.networks.extractor import build_extractor
from dermacaps_models.networks.teacher import Teacher
from dermacaps_models.networks.transformer import Transformer
from dermacaps_models.plan import Step, recorded_extractor
from dermacaps_models.recipe import (
    ClassifierRecipe,
    Loss,
    Pretraining,
    Schedule,
    TeacherRecipe,
    TrunkRecipe,
)
from dermacaps_models.training import features, loop, losses, validation
from dermacaps_models.training.lesions import Lesions

Network = TypeVar("Network", Classifier, CapsNet)


@dataclass(frozen=True)
class Classification:
    """One step of a plan. A network that has been trained already is read back, not trained."""

    lesions: Lesions
    step: Step

    def with_extractor(self) -> Classifier:
        """The step's extractor and head, trained together."""
        recipe, distillation, own = (
            self.step.classifier,
            self.step.distillation,
            self.step.extractor,
        )
        assert own
        folder = self.folder(recipe.name, recipe, own, distillation)
        teachers = distillation.teachers if distillation else {}
        size = own.side(self.lesions.size)
        torch.manual_seed(self.lesions.run.recipe.seed)
        pretrained = own.pretrained and not self.step.start
        extractor = build_extractor(own.model_copy(update={"pretrained": pretrained}), size)
        if isinstance(extractor, Transformer) and self.step.start:
            # Its weights are checked against the bundle's answers, and so in the bundle's shape.
            extractor.merge_after = recorded_extractor(self.step.start, own.name)["merge_after"]
        with torch.no_grad():
            maps, *_ = extractor.eval()(torch.zeros(1, size, size, 3))
        with torch.device("meta"):
            widths = [self._new_teacher(t, pretrained=False).width for t in teachers.values()]
        network = self._started(
            lambda classes: Classifier(extractor, recipe.head, maps.shape[1:], classes, widths)
        )
        if isinstance(extractor, Transformer):
            extractor.merge_after = own.merge_after
        if not loop.restore(network, folder):
            loss: Callable[..., Tensor] = losses.Supervised(recipe.loss)
            if distillation:
                trained = [self.teacher(name, teacher) for name, teacher in teachers.items()]
                loss = losses.Distilled(trained, distillation, size)
            crops = self.lesions.augmented(recipe, self.lesions.size if distillation else size)
            served = self.lesions.served(self.lesions.val, size)
            self._fit(network, crops, served, loss, recipe.schedule, recipe.mixup, folder)
        return network.to(self.lesions.run.machine.device).eval()

    def beside(self, bundle: Bundle) -> Classifier | CapsNet:
        """A further classifier for a bundle: a head on an extractor, or a whole network."""
        torch.manual_seed(self.lesions.run.recipe.seed)
        trunk = self.step.classifier.trunk
        network = self._with_trunk(trunk, bundle) if trunk else self._on_features(bundle)
        return network.to(self.lesions.run.machine.device).eval()

    def teacher(self, name: str, recipe: TeacherRecipe) -> Teacher:
        """A teacher, trained on the labels and then frozen."""
        lesions, student = self.lesions, self.step.classifier
        folder = self.folder(name, recipe, student.sampling)
        torch.manual_seed(lesions.run.recipe.seed)
        network = self._new_teacher(recipe, recipe.pretrained)
        if not loop.restore(network, folder):
            crops = lesions.augmented(student, lesions.size)
            served, loss = lesions.served(lesions.val, lesions.size), losses.Supervised()
            self._fit(network, crops, served, loss, recipe.schedule, recipe.mixup, folder)
        return network.to(lesions.run.machine.device).eval().requires_grad_(False)

    def folder(self, name: str, *depends_on: object) -> Path:
        """Where a network's checkpoints go. Its name changes with all that they depend on."""
        recipe, start = self.step.classifier, self.step.start
        inputs = self.lesions.key, recipe.jitter, recipe.augment, start and start.manifest.checksums
        return self.lesions.run.work / f"{name}-{digest(*inputs, *depends_on)}"

    def _on_features(self, bundle: Bundle) -> Classifier:
        lesions, recipe = self.lesions, self.step.classifier
        reads = recipe.reads or bundle.manifest.first_extractor
        if reads not in bundle.manifest.extractors:
            known = ", ".join(bundle.manifest.extractors)
            raise RecipeError(f"'{recipe.name}' reads '{reads}', but the extractors are: {known}.")
        views = [features.served(lesions, bundle, reads)]
        served = column(views[0], "features")[lesions.val]
        network = self._started(
            lambda classes: Classifier(None, recipe.head, served.shape[1:], classes)
        )
        folder = self.folder(
            recipe.name, recipe, views[0].name, self._imitated(bundle, recipe.loss)
        )
        if not loop.restore(network, folder):
            for view in range(1, recipe.views):
                views.append(features.augmented(lesions, bundle, reads, recipe, view))
            self._fit_stage(network, recipe, CachedViews(tuple(views)), served, bundle, folder)
        return network

    def _with_trunk(self, trunk: TrunkRecipe, bundle: Bundle) -> CapsNet:
        lesions, recipe = self.lesions, self.step.classifier
        network = self._started(
            lambda classes: CapsNet(trunk, recipe.head, recipe.decoder, classes)
        )
        pretraining = None if self.step.start else recipe.pretraining
        imitated = [self._imitated(bundle, stage.loss) for stage in (pretraining, recipe) if stage]
        folder = self.folder(recipe.name, recipe, imitated)
        if not loop.restore(network, folder):
            crops = lesions.augmented(recipe, lesions.size)
            served = lesions.served(lesions.val, lesions.size)
            if pretraining:
                first = CapsNet(trunk, pretraining.head, None, len(lesions.run.recipe.labels))
                drawn = recipe.sampling, recipe.mixup
                kept = self.folder(f"{recipe.name}-trunk", trunk, pretraining, drawn, imitated[0])
                if not loop.restore(first, kept):
                    self._fit_stage(first, pretraining, crops, served, bundle, kept)
                network.trunk.load_state_dict(first.trunk.state_dict())
            self._fit_stage(network, recipe, crops, served, bundle, folder)
        return network

    def _started(self, build: Callable[[int], Network]) -> Network:
        """`build(classes)`, with the weights of the bundle that the step starts from, if any."""
        labels, start = self.lesions.run.recipe.labels, self.step.start
        network = build(len(labels))
        if start:
            earlier = build(len(start.manifest.labels))
            weights.load(earlier, start, self.step.classifier.name)
            weights.relabel(earlier, network, start.manifest.labels, labels)
        return network

    def _new_teacher(self, recipe: TeacherRecipe, pretrained: bool) -> Teacher:
        classes = len(self.lesions.run.recipe.labels)
        return Teacher(recipe.backbone, pretrained, recipe.size, recipe.drop_path, classes)

    def _imitated(self, bundle: Bundle, loss: Loss) -> dict[str, str] | None:
        """The checksums of the classifier that is imitated, if one is."""
        if not loss.imitation:
            return None
        return bundle.manifest.classifiers[features.imitated(bundle)].fitted_on

    def _fit_stage(
        self,
        network: nn.Module,
        stage: ClassifierRecipe | Pretraining,
        inputs: Crops | CachedViews,
        served: np.ndarray,
        bundle: Bundle,
        folder: Path,
    ) -> None:
        loss, mixup = losses.Supervised(stage.loss), self.step.classifier.mixup
        taught = features.teacher_logits(self.lesions, bundle) if stage.loss.imitation else None
        self._fit(network, inputs, served, loss, stage.schedule, mixup, folder, taught)

    def _fit(
        self,
        network: nn.Module,
        inputs: Crops | CachedViews,
        served: np.ndarray,
        loss: Callable[..., Tensor],
        schedule: Schedule,
        mixup: float,
        folder: Path,
        teacher_logits: np.ndarray | None = None,
    ) -> None:
        lesions, run = self.lesions, self.lesions.run

        def validate(trained: nn.Module) -> dict[str, float]:
            logits = run.outputs(lambda batch: trained(batch)[0], served)
            return validation.figures(logits, run.corpus[lesions.val], run.recipe)

        draw = lesions.draw(self.step.classifier.sampling, schedule)
        loop.fit(
            network,
            batch=LabelBatches(inputs, run.corpus.allowed_classes, draw, mixup, teacher_logits),
            loss=loss,
            validate=validate,
            images=len(lesions.train),
            schedule=schedule,
            folder=folder,
            machine=run.machine,
        )
