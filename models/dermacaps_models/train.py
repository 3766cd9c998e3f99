"""From data folders to a bundle: the steps of `dermacaps train`, in order."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dermacaps.bundle import Bundle
from dermacaps.calibration.fitting import cases_needed
from dermacaps.errors import DatasetError, RecipeError
from dermacaps_models.bundling import comparison
from dermacaps_models.bundling.draft import Draft
from dermacaps_models.bundling.tuning import tune
from dermacaps_models.data.corpus import Corpus
from dermacaps_models.machine import Machine
from dermacaps_models.plan import Plan, decide
from dermacaps_models.recipe import Recipe
from dermacaps_models.scope.fit import fit_scope
from dermacaps_models.scope.scene import train_scene
from dermacaps_models.scope.survey import Unwanted
from dermacaps_models.training.classification import Classification
from dermacaps_models.training.lesions import Lesions
from dermacaps_models.training.run import Run
from dermacaps_models.training.segmentation import train_guide


def train(
    recipe: Recipe,
    data: Sequence[Path],
    out: Path,
    base: Bundle | None,
    machine: Machine,
    photos: Sequence[Path] = (),
    others: Sequence[Path] = (),
    labels: Path | None = None,
    accept_worse: bool = False,
) -> Bundle | None:
    """Train what the recipe names and reuse the rest from `base`. The first process returns it.

    Caches and checkpoints stay in `OUT.training`, so the same call resumes. The scope model learns
    to refuse the folders `photos`, of skin without a dermatoscope, and `others`, of no skin.
    `labels` is a table of a site's own terms. A fine-tuned model that ranks the `test` patients
    worse than its base is written only with `accept_worse`.
    """
    if out.exists() and any(out.iterdir()):
        raise RecipeError(f"{out} is not empty. Choose a new folder for --out, or delete that one.")
    plan, unwanted, out = decide(recipe, base), Unwanted.find(photos, others), out.resolve()
    recipe = plan.recipe
    _check_photos(plan, unwanted)
    corpus = Corpus.read(data, recipe, machine.say, labels).without_held_out(plan.trained_on)
    machine.say(corpus.summary())
    if plan.dropped:
        machine.say(f"Left out, as what they read changes: {', '.join(plan.dropped)}.")
    _check_enough(recipe, corpus)
    run = Run.prepare(recipe, corpus, out.with_name(f"{out.name}.training"), machine)
    if base and recipe.warm_start:
        run = replace(run, generation=len(base.manifest.recipes))

    if recipe.guide:
        guide = train_guide(run, recipe.guide, base if recipe.warm_start else None)
    else:
        assert plan.kept
        guide = plan.kept.bundle.folder / plan.kept.bundle.manifest.guide
    lesions = Lesions(run, guide)
    # Every process helps with the extractors. The first goes on alone with what reads them.
    whole = [(s, Classification(lesions, s).with_extractor()) for s in plan.steps if s.extractor]
    machine.stop()
    if not machine.leads:
        return None

    run = replace(run, machine=replace(machine, world=1))
    lesions, draft = Lesions(run, guide), Draft(plan, run, guide, _scene(plan, run, unwanted))
    for step, network in whole:
        draft.add(step, network, lesions)
    for step in plan.steps:
        if not step.extractor:
            draft.add(step, Classification(lesions, step).beside(draft.write()), lesions)
    held_out = corpus[np.isin(corpus.split, ("val", "test")) & corpus.labelled]
    bundle = fit_scope(draft.write(), run, unwanted, plan.scope_from)
    bundle = tune(bundle, held_out, recipe, run.machine)
    if plan.rival:
        gain = comparison.report(plan.rival, bundle, held_out, plan.steps, run.machine)
        if gain < 0 and not accept_worse:
            raise RecipeError(
                "The fine-tuned model ranks these patients worse than the old one, so it was not "
                "written. Use `dermacaps calibrate`, or repeat the command with --accept-worse."
            )
    if out.exists():
        out.rmdir()
    return Bundle.open(bundle.folder.replace(out))


def _scene(plan: Plan, run: Run, unwanted: Unwanted) -> Path | None:
    """The scene network's graph. A scope model that is carried over brings its own, or none."""
    if not (recipe := plan.recipe.scope):
        return None
    if base := plan.scope_from:
        return base.folder / base.manifest.scene if base.manifest.scene else None
    return train_scene(run, recipe, unwanted) if recipe.scene else None


def _check_photos(plan: Plan, unwanted: Unwanted) -> None:
    """Stop before any training if the bundle would give a diagnosis for a phone's photograph."""
    earlier, scope = plan.scope_from and plan.scope_from.manifest.scope, plan.recipe.scope
    if (
        scope
        and scope.photos
        and not unwanted.photos
        and not (earlier and "photo" in earlier.limits)
    ):
        raise RecipeError(
            "This bundle would not know skin photographed without a dermatoscope, and would give "
            "it a diagnosis. Name a folder of such photographs with --photos, or accept that with "
            "--set scope.photos=0."
        )


def _check_enough(recipe: Recipe, corpus: Corpus) -> None:
    """Stop before any training if the risk bands could not be set afterwards."""
    targets, val = recipe.calibration, corpus[(corpus.split == "val") & corpus.labelled]
    found = int(val.malignant.sum())
    if targets.cautious and found < (needed := cases_needed(targets.sensitivity)):
        raise DatasetError(
            f"A sensitivity of {targets.sensitivity:.1%} needs {needed} malignant images in `val` "
            f"that the bundle was not trained on, and there are {found}. Add cases, give `val` "
            "more of them in a split.csv (image_id,split), or accept a lower sensitivity, as in "
            "--set calibration.sensitivity=0.9. `dermacaps calibrate` needs fewer cases."
        )
    val.check_both_sides("val", recipe)
