"""A bundle's files and manifest, before calibration."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dermacaps import bundle
from dermacaps.bundle import (
    CROP,
    Bundle,
    Calibration,
    Classifier,
    Extractor,
    Manifest,
    Thresholds,
    checksum,
)
from dermacaps.datasets.seen import extended
from dermacaps_models.export import extractor, graphs
from dermacaps_models.networks import classifier as networks
from dermacaps_models.networks.capsnet import CapsNet
from dermacaps_models.plan import Plan, Step
from dermacaps_models.recipe import Recipe
from dermacaps_models.training.lesions import Lesions
from dermacaps_models.training.run import Run

_GUIDE, _SCENE = "guide.onnx", "scene.onnx"
_ROLES = {"train": "trained", "val": "tuned"}


class Draft:
    """A folder that starts with what the plan keeps, and gains each network that is trained."""

    def __init__(self, plan: Plan, run: Run, guide: Path, scene: Path | None) -> None:
        self._plan, self._run, self._folder = plan, run, run.work / "bundle"
        self._extractors: dict[str, Extractor] = {}
        self._classifiers: dict[str, dict[str, Any]] = {}  # each one's description, and its parts
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        shutil.copyfile(guide, self._folder / _GUIDE)
        if scene:
            shutil.copyfile(scene, self._folder / _SCENE)
        used = zip(
            run.corpus.cases,
            map(_ROLES.__getitem__, run.corpus.split),
            run.corpus.picture,
            strict=True,
        )
        bundle.write_seen(self._folder, extended(plan.kept.bundle.seen if plan.kept else [], used))
        if kept := plan.kept:
            files = [name for each in kept.extractors.values() for name in each.files]
            for name in files + [each.graph for each in kept.classifiers.values() if each.graph]:
                shutil.copyfile(kept.bundle.folder / name, self._folder / name)
            self._extractors |= kept.extractors
            parts = {"description", "graph", "reads", "members"}
            self._classifiers |= {
                n: c.model_dump(include=parts) for n, c in kept.classifiers.items()
            }
        if ensemble := plan.recipe.ensemble:
            self._classifiers[ensemble.name] = ensemble.model_dump(exclude={"name"})

    def add(self, step: Step, network: networks.Classifier | CapsNet, lesions: Lesions) -> None:
        """Export a step's classifier, without any decoder, and its extractor if it has one."""
        recipe, graph = step.classifier, f"head.{step.classifier.name}.onnx"
        self._run.machine.say(f"Exporting {recipe.name}")
        if isinstance(network, CapsNet):
            reads, example = CROP, np.zeros((lesions.size, lesions.size, 3), np.uint8)
            traced = graphs.trace(network.served(), example, ["logits"])
        else:
            if step.extractor:
                self._add_extractor(step, network, lesions)
            reads = step.extractor.name if step.extractor else recipe.reads or self._order()[0]
            traced = graphs.trace(network.head, np.zeros(network.feature_shape, "f"), ["logits"])
        graphs.save_half(traced, self._folder / graph)
        part = {"description": recipe.description, "graph": graph, "reads": reads}
        self._classifiers[recipe.name] = part

    def write(self) -> Bundle:
        """The folder as a bundle, with no scope model and placeholders for its calibration."""
        recipe, kept, folder = self._plan.recipe, self._plan.kept, self._folder
        (folder / bundle.MANIFEST).unlink(missing_ok=True)  # of an earlier draft
        checksums = {path.name: checksum(path) for path in sorted(folder.iterdir())}
        classifiers = {
            name: Classifier(
                **part,
                fitted_on={file: checksums[file] for file in self._files(name)},
                calibration=Calibration(
                    temperature=1, offsets=[0] * len(recipe.labels), prevalence=0.5
                ),
                thresholds=Thresholds(intermediate=0, high=0),
                results=[],
                probes=[],
            )
            for name, part in self._classifiers.items()
            if all(member in self._classifiers for member in part.get("members", ()))
        }
        wanted = [
            recipe.ensemble and recipe.ensemble.name,
            kept and kept.classifiers and kept.bundle.manifest.default_classifier,
        ]
        manifest = Manifest(
            **recipe.model_dump(
                include={"licence", "intended_use", "labels", "malignant", "preprocessing"}
            ),
            guide=_GUIDE,
            scene=_SCENE if _SCENE in checksums else None,
            extractors={name: self._extractors[name] for name in self._order()},
            default_classifier=next(
                (n for n in (*wanted, *classifiers) if n in tuple(classifiers)), ""
            ),
            classifiers=classifiers,
            recipes=[*(kept.bundle.manifest.recipes if kept else []), *_runs(recipe)],
            checksums=checksums,
        )
        return bundle.write(folder, manifest)

    def _add_extractor(self, step: Step, network: networks.Classifier, lesions: Lesions) -> None:
        assert step.extractor and network.extractor
        name, recipe = step.extractor.name, step.classifier
        draw = lesions.draw(recipe.sampling, recipe.schedule)
        rows, _ = replace(draw, size=step.extractor.quantization_images)(0)
        crops = lesions.served(rows, step.extractor.side(lesions.size))
        made = extractor.export(network.extractor, crops, self._folder, name)
        if (source := self._plan.scope_from) and name in source.manifest.extractors:
            made = made.model_copy(update={"summary": source.manifest.extractors[name].summary})
        self._extractors[name] = made

    def _order(self) -> list[str]:
        """The extractors, with the one that serves the scope stage first."""
        return sorted(
            self._extractors, key=lambda n: "attention" not in self._extractors[n].outputs
        )

    def _files(self, name: str) -> list[str]:
        """The files that a classifier's logits depend on."""
        part = self._classifiers[name]
        if part.get("members"):
            return [file for member in part["members"] for file in self._files(member)]
        read = self._extractors.get(part["reads"])
        return [_GUIDE, *([read.quantized, read.weights] if read else []), part["graph"]]


def _runs(recipe: Recipe) -> list[dict[str, Any]]:
    """A companion is recorded as the run that would add it by itself."""
    whole = recipe.model_dump(exclude={"companions"}, exclude_none=True)
    shared = {k: v for k, v in whole.items() if k not in ("guide", "extractor", "distillation")}
    runs = [whole]
    for companion in recipe.companions.values():
        table = companion.model_dump(exclude_none=True)
        own = {"extractor": table.pop("extractor")} if companion.extractor else {}
        runs.append(shared | own | {"classifier": table})
    return runs
