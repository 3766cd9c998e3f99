"""Calibrating a bundle and measuring it, through the pipeline that will serve it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dermacaps import Pipeline, bundle, synthetic
from dermacaps.bundle import Bundle, Calibration, Result, Thresholds
from dermacaps.datasets import Case
from dermacaps.errors import ImageError
from dermacaps.evaluation import results
from dermacaps.evaluation.calibration import fit_calibration, fit_thresholds
from dermacaps.runtime import usable_cores
from dermacaps.stages.classify import probabilities
from dermacaps_models.recipe import Recipe
from dermacaps_models.training.corpus import Corpus
from dermacaps_models.training.machine import Machine


def operating_point(
    logits: np.ndarray, val: Corpus, recipe: Recipe
) -> tuple[Calibration, Thresholds]:
    targets, classes = recipe.calibration, np.isin(recipe.labels, recipe.malignant)
    calibration = fit_calibration(logits, val.malignant, classes, targets.prevalence, val.source)
    exact = val.fits.sum(1) == 1
    guarded = [exact & val.fits[:, recipe.labels.index(label)] for label in targets.guarded]
    probability = malignancy(logits, calibration, recipe)
    return calibration, fit_thresholds(
        probability, val.malignant, guarded, targets.sensitivity, targets.specificity
    )


def malignancy(logits: np.ndarray, calibration: Calibration, recipe: Recipe) -> np.ndarray:
    return probabilities(logits, calibration)[..., np.isin(recipe.labels, recipe.malignant)].sum(-1)


def tune(draft: Bundle, held_out: Corpus, recipe: Recipe, machine: Machine) -> Bundle:
    """Fit each classifier on `val` with the int8 graph, and record its results there and on `test`."""
    classifiers = {}
    for name, classifier in draft.manifest.classifiers.items():
        pipeline = Pipeline.load(draft.folder, name, "cpu", threads=1)
        logits = _logits(pipeline, held_out.cases, machine)
        read = np.isfinite(logits).all(1)
        if not read.all():
            machine.say(f"Left out of `val` and `test`: {np.sum(~read)} unreadable images.")
        logits, cases = logits[read], held_out[read]
        val = cases.split == "val"
        calibration, thresholds = operating_point(logits[val], cases[val], recipe)
        drawn = [list(pipeline.predict(i, force=True).logits.values()) for i in synthetic.probes()]
        classifiers[name] = classifier.model_copy(
            update={
                "calibration": calibration,
                "thresholds": thresholds,
                "results": _results(malignancy(logits, calibration, recipe), cases, thresholds),
                "probes": np.round(drawn, 4).tolist(),
            }
        )
    return bundle.write(
        draft.folder, draft.manifest.model_copy(update={"classifiers": classifiers})
    )


def _logits(pipeline: Pipeline, cases: np.ndarray, machine: Machine) -> np.ndarray:
    def one(case: Case) -> list[float]:
        try:
            return list(pipeline.predict(case.path, force=True).logits.values())
        except ImageError:
            return [np.nan] * len(pipeline.bundle.manifest.labels)

    with ThreadPoolExecutor(usable_cores()) as pool, machine.progress() as progress:
        title = f"calibrating {pipeline.model.name}"
        return np.array(list(progress.track(pool.map(one, cases), len(cases), description=title)))


def _results(probability: np.ndarray, cases: Corpus, thresholds: Thresholds) -> list[Result]:
    found = []
    for source, split in sorted(set(zip(cases.source, cases.split, strict=True))):
        rows = (cases.source == source) & (cases.split == split)
        truth = cases.malignant[rows]
        found.append(
            Result(
                dataset=str(source),
                split="val" if split == "val" else "test",
                images=len(truth),
                malignant=int(truth.sum()),
                figures=results.figures(probability[rows], truth, thresholds),
                bands=results.bands([thresholds.band(p) for p in probability[rows]], truth),
            )
        )
    return found
