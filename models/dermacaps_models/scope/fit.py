"""A scope model for a bundle: fitted afresh, or carried over from `--from` and adjusted."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from dermacaps import Pipeline, bundle
from dermacaps.bundle import Bundle, Scope, checksum
from dermacaps.errors import SCOPE_REFUSALS, DatasetError
from dermacaps.runtime.sessions import Graph
from dermacaps.stages import scope
from dermacaps.stages.scope import Model
from dermacaps_models.recipe import ScopeRecipe
from dermacaps_models.scope import weights
from dermacaps_models.scope.survey import FEWEST_FILES, Shot, Survey, Unwanted, plan
from dermacaps_models.training.run import Run

WEIGHTS = "scope.npz"
_OPTIONS = {"other": "others", "photo": "photos"}  # whose files each detector learns from
_FEWEST_OTHERS = 500  # images; a fit on fewer says little about the fit on all


def fit_scope(draft: Bundle, run: Run, unwanted: Unwanted, base: Bundle | None) -> Bundle:
    """Add a scope model to a bundle that has none. That of `base` is carried over."""
    recipe, manifest, say = run.recipe.scope, draft.manifest, run.machine.say
    if recipe is None:
        say("The recipe has no `scope` table, so this bundle will refuse nothing.")
        return draft
    shots = plan(run.corpus, unwanted, recipe, run.recipe.seed)
    survey = _survey(draft, shots, run)
    figures = {"images": float(np.sum(survey.kind == "dermoscopy"))}
    for option, folders in vars(unwanted).items():
        paths = [path for folder in folders for path in folder]
        figures[option] = len({shot.path for shot in survey.shots}.intersection(paths))
        if paths and figures[option] < FEWEST_FILES / 2:
            raise DatasetError(f"Most files in --{option} cannot be read as images.")
    earlier, afresh, kept = None, True, []
    if base and base.manifest.scope:
        earlier, known = Model.of(base), base.manifest.scope.figures
        assert earlier
        if manifest.first_extractor in run.recipe.extractors:
            earlier = _carried(earlier, _survey(base, list(survey.shots), run), survey)
        afresh = figures["images"] >= known["images"] and not run.recipe.finetune
        figures["images"] = figures["images"] if afresh else known["images"]
        for name, option in _OPTIONS.items():
            if known.get(option) and not figures[option]:
                say(f"With no --{option}, the detector `{name}` is carried over from --from.")
                figures[option] = known[option]
                kept += [name] * afresh
    model = fit(survey, recipe, earlier, afresh, kept, scene_width(draft))
    if "photo" not in model.limits:
        say(
            "This bundle will not know skin photographed without a dermatoscope, and will give it "
            "a diagnosis. To mend that, run the recipe `refit` on it with --photos."
        )
    if not figures["others"]:
        say("With no --others, it will answer some pictures of other things, such as of a pet.")

    rates = _rates(model, survey[survey.kind == "val"])
    say("Scope, in `val`: " + ", ".join(f"{code} {rate:.1%}" for code, rate in rates.items()))
    model.weights.save(draft.folder / WEIGHTS)
    checksums = manifest.checksums | {WEIGHTS: checksum(draft.folder / WEIGHTS)}
    first = manifest.extractors[manifest.first_extractor]
    parts = filter(None, (manifest.guide, manifest.scene, first.quantized, first.weights, WEIGHTS))
    record = Scope(
        weights=WEIGHTS,
        fitted_on={part: checksums[part] for part in parts},
        limits=model.limits,
        figures=figures | rates,
    )
    update = {"scope": record, "checksums": checksums}
    return bundle.write(draft.folder, manifest.model_copy(update=update))


def fit(
    survey: Survey,
    recipe: ScopeRecipe,
    earlier: Model | None = None,
    afresh: bool = True,
    kept: Collection[str] = (),
    scene: int = 0,
) -> Model:
    """Unless `afresh`, the `earlier` model is only adjusted, as it has seen more cameras.

    Its limits for refusing then stay: a few photographs among a site's images would lift them.
    The detectors that are `kept` stay whole, as they learnt from files that this fit lacks.
    `scene` is the embeddings' `scene_width`.
    """
    fitted = weights.fit(survey, recipe, None if afresh or not earlier else earlier.weights, scene)
    names = scope.DETECTORS[: len(fitted.detectors)]
    val = fitted.measurements(survey.embedding[survey.kind == "val"])
    limits = {"distance": np.quantile(val["distance"], 1 - recipe.unfamiliar)}
    old = earlier.limits if earlier else {}
    unseen = (afresh and _as_new_cameras(survey, recipe, scene)) or [val]
    for name in names:
        target, scores = (
            getattr(recipe, name),
            np.hstack([measurements[name] for measurements in unseen]),
        )
        limits[name] = max(target.least, np.quantile(scores, 1 - target.refused))
    if not afresh:
        limits |= {name: old[name] for name in names if name in old}
        limits["distance"] = max(limits["distance"], old["distance"])
    if not (survey.kind == "photo").any() and "photo" not in old:
        del limits["photo"]
    for row, name in enumerate(names):
        if earlier and name in kept:
            fitted.detectors[row], limits[name] = earlier.weights.detectors[row], old[name]
    if "photo" in limits:
        limits["photo_like"] = recipe.photo_like
    limits = {name: round(float(limit), 4) for name, limit in limits.items()}
    # A detector tells swapped colours from ink and blue light better than the fixed rule does.
    fixed = recipe.limits.model_dump(exclude={"swapped"} if "bgr" in limits else None)
    return Model(fitted, limits | fixed)


def scene_width(made: Bundle) -> int:
    """How many values the bundle's scene network puts at the start of an embedding."""
    if not made.manifest.scene:
        return 0
    side = made.manifest.preprocessing.guide_size
    return Graph(made.folder / made.manifest.scene)(np.zeros((1, side, side, 3), np.uint8))[0].size


def _as_new_cameras(survey: Survey, recipe: ScopeRecipe, scene: int) -> list[dict[str, np.ndarray]]:
    """The measurements of each source's untouched images, from a fit without that source."""
    fitted = survey.kind == "dermoscopy"
    return [
        weights.fit(survey[survey.source != source], recipe, scene=scene).measurements(
            survey.embedding[(survey.source == source) & survey.untouched]
        )
        for source in np.unique(survey.source[fitted])
        if np.sum(fitted & (survey.source != source)) >= _FEWEST_OTHERS
    ]


def _survey(made: Bundle, shots: list[Shot], run: Run) -> Survey:
    manifest = made.manifest
    quickest = min(manifest.classifiers, key=lambda name: len(manifest.extractors_for([name])))
    return Survey.take(Pipeline.load(made.folder, quickest, "cpu", threads=1), shots, run.machine)


def _carried(model: Model, before: Survey, after: Survey) -> Model:
    pairs = [
        one.embedding[[shot in shots for shot in one.shots]]
        for one, shots in ((before, set(after.shots)), (after, set(before.shots)))
    ]
    return Model(weights.carry(model.weights, *pairs), model.limits)


def _rates(model: Model, survey: Survey) -> dict[str, float]:
    """How often each code comes up. The two refusals are always listed."""
    counts = Counter(dict.fromkeys(sorted(map(str, SCOPE_REFUSALS)), 0))
    for embedding, measurements in zip(survey.embedding, survey.measurements, strict=True):
        counts.update(str(each.code) for each in scope.judge(model, embedding, measurements))
    return {code: round(count / len(survey.shots), 4) for code, count in counts.items()}
