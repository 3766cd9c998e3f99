"""Calibrating a bundle and measuring it, through the pipeline that will serve it."""

from dataclasses import fields, replace

import numpy as np
import PIL.Image
from scipy.special import expit

from dermacaps import Pipeline, bundle, synthetic
from dermacaps.batch.lesions import context_of
from dermacaps.bundle import Bundle, Calibration, ContextModel, Thresholds, Validation
from dermacaps.calibration.context import fit_context
from dermacaps.calibration.fitting import clinics, fit_calibration, fit_thresholds
from dermacaps.calibration.probabilities import (
    log_odds,
    malignancy,
    malignant_classes,
    probabilities,
)
from dermacaps.calibration.scores import tabulate
from dermacaps.datasets import Case
from dermacaps.evaluation.results import results_by_part
from dermacaps.formats.decode import decode
from dermacaps.lesion.context import site_of
from dermacaps.stages import framing
from dermacaps.stages.descriptors import Descriptors
from dermacaps_models.bundling.figures import Rated, write_figures
from dermacaps_models.data.answers import Answers, answer, on_every_core
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.recipe import Recipe

_PALETTE_IMAGES = 300
_LEAST_FOR_A_RANGE = 40  # images


def operating_point(
    logits: np.ndarray, val: Corpus, recipe: Recipe
) -> tuple[Calibration, Thresholds]:
    """The calibration and thresholds that meet a recipe's targets. Each clinic counts alike."""
    targets = recipe.calibration
    prevalence = targets.prevalence or float(val.malignant.mean())
    clinic, classes = _clinics(val, recipe), malignant_classes(recipe)
    calibration = fit_calibration(logits, val.malignant, classes, prevalence, clinic)
    return calibration, fit_thresholds(
        malignancy(probabilities(logits, calibration), recipe),
        val.malignant,
        list(_guarded(val, recipe).values()),
        targets.sensitivity,
        targets.specificity,
        targets.cautious,
        clinic,
        targets.in_each,
    )


def tune(draft: Bundle, held_out: Corpus, recipe: Recipe, machine: Machine) -> Bundle:
    """Fit each classifier on `val` with the int8 graphs. Keep its scores there and on `test`."""
    pipeline = Pipeline.load(draft.folder, None, "cpu", threads=1)
    answered = answer(pipeline, held_out.cases, machine, "calibrating")
    read = np.isfinite(answered[pipeline.model.name].logits).all(1)
    if not read.all():
        machine.say(f"Left out of `val` and `test`: {np.sum(~read)} unreadable images.")
    cases = held_out[read]
    val = cases.split == "val"
    draft = _with_palette_shifts(pipeline, cases[val], machine)
    pipeline = Pipeline(draft, None, pipeline.runner, guided=True)
    probed = [pipeline.compare(image, force=True) for image in synthetic.probes()]
    contexts = [context_of(case) for case in cases.cases]
    classifiers, rated = {}, {}
    for name, classifier in draft.manifest.classifiers.items():
        answers = answered[name][read]
        calibration, thresholds = operating_point(answers.logits[val], cases[val], recipe)
        probability = malignancy(probabilities(answers.logits, calibration), recipe)
        context = _context(probability[val], cases[val], recipe, calibration.prevalence)
        shifted = expit(log_odds(probability) + [each.shift(context) for each in contexts])
        rated[name] = Rated(probability, answers.risks(probability, thresholds), shifted)
        drawn = [list(assessments[name].logits.values()) for assessments in probed]
        classifiers[name] = classifier.model_copy(
            update={
                "calibration": calibration,
                "thresholds": thresholds,
                "context": context,
                "results": results_by_part(
                    cases.source, cases.split, probability, rated[name].risk, cases.malignant
                ),
                "probes": np.round(drawn, 4).tolist(),
            }
        )
    ranges = _ranges(answered[pipeline.model.name].descriptors[read][val], cases[val])
    update = {"classifiers": classifiers, "descriptor_ranges": ranges}
    validation = _validation(rated, answers, cases, recipe, calibration.prevalence)
    tuned = bundle.write(draft.folder, draft.manifest.model_copy(update=update), [validation])
    write_figures(tuned, cases, rated)
    return tuned


def _guarded(cases: Corpus, recipe: Recipe) -> dict[str, np.ndarray]:
    """The cases of each diagnosis that must reach the sensitivity by itself."""
    exact = cases.allowed_classes.sum(1) == 1
    return {
        label: exact & cases.allowed_classes[:, recipe.labels.index(label)]
        for label in recipe.calibration.guarded
    }


def _validation(
    rated: dict[str, Rated], answers: Answers, cases: Corpus, recipe: Recipe, prevalence: float
) -> Validation:
    """What `calibrate --sensitivity` needs to set the thresholds again, by the recipe's rule."""
    targets, val = recipe.calibration, cases.split == "val"
    clinic, guarded = np.full(len(cases), -1), np.full(len(cases), "", object)
    clinic[val] = _clinics(cases[val], recipe)
    for label, rows in _guarded(cases, recipe).items():
        guarded[rows] = label
    has_leeway = targets.in_each and targets.sensitivity < 1
    return tabulate(
        {name: own.probability for name, own in rated.items()},
        prevalence,
        targets.cautious,
        round((1 - targets.in_each) / (1 - targets.sensitivity), 9) if has_leeway else None,
        dataset=cases.source,
        split=cases.split,
        clinic=clinic,
        patient=np.array([case.unit for case in cases.cases]),
        lesion=np.array([case.lesion or str(case.path) for case in cases.cases]),
        malignant=cases.malignant,
        guarded=guarded,
        least_risk=answers.risks(np.zeros(len(cases)), Thresholds(intermediate=1, high=1)),
    )


def _context(
    probability: np.ndarray, val: Corpus, recipe: Recipe, prevalence: float
) -> ContextModel | None:
    ages = np.array([case.age for case in val.cases], float)
    sites = np.array([site_of(case.site) or "" for case in val.cases])
    return fit_context(
        log_odds(probability), val.malignant, ages, sites, _clinics(val, recipe), prevalence
    )


def _clinics(val: Corpus, recipe: Recipe) -> np.ndarray:
    targets = recipe.calibration
    return clinics(val.clinic, val.malignant, targets.in_each or targets.sensitivity)


def _ranges(descriptors: np.ndarray, val: Corpus) -> dict[str, dict[str, tuple[float, ...]]]:
    """The percentiles of each descriptor but the hue, which is an angle, in nevi and melanomas."""
    labels, names = np.array([c.label for c in val.cases]), [f.name for f in fields(Descriptors)]
    return {
        label: {
            name: tuple(np.percentile(values[labels == label], [5, 50, 95]).round(3).tolist())
            for name, values in zip(names, descriptors.T, strict=True)
            if name != "hue_mean"
        }
        for label in ("nv", "mel")
        if np.sum(labels == label) >= _LEAST_FOR_A_RANGE
    }


def _with_palette_shifts(pipeline: Pipeline, val: Corpus, machine: Machine) -> Bundle:
    """What reducing an image to 256 colours takes from each classifier's logits, on average."""

    def lost(case: Case) -> np.ndarray:
        whole = PIL.Image.fromarray(decode(case.path, least_side).pixels)
        answers = (pipeline.compare(image, force=True) for image in (whole, whole.quantize()))
        before, after = ([list(a.logits.values()) for a in found.values()] for found in answers)
        return np.subtract(before, after)

    manifest = pipeline.bundle.manifest
    least_side = framing.least_side(manifest.preprocessing)
    some = np.random.default_rng(0).permutation(val.cases)[:_PALETTE_IMAGES]
    shifts = np.mean(on_every_core(lost, some, machine, "palettes"), 0).round(4).tolist()
    classifiers = {
        name: classifier.model_copy(update={"palette_shift": shift})
        for (name, classifier), shift in zip(manifest.classifiers.items(), shifts, strict=True)
    }
    return replace(
        pipeline.bundle, manifest=manifest.model_copy(update={"classifiers": classifiers})
    )
