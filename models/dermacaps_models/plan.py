"""What a run trains, and what it takes from the bundle that `--from` names. Decided once, here."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from dermacaps.bundle import CROP, Bundle, Classifier, Extractor, Seen
from dermacaps.errors import RecipeError
from dermacaps_models.recipe import (
    DEFAULT,
    GUIDE_SETTINGS,
    ClassifierRecipe,
    Distillation,
    ExtractorRecipe,
    Recipe,
)

_INHERITED = {"labels", "malignant", "preprocessing", "licence", "intended_use"}
_ARCHITECTURE = ("name", "backbone", "size", "per_image", "merge_after")  # of an extractor


@dataclass(frozen=True)
class Step:
    """One network to train."""

    classifier: ClassifierRecipe
    extractor: ExtractorRecipe | None = None  # that is trained with it
    distillation: Distillation | None = None
    start: Bundle | None = None  # whose weights it goes on from


@dataclass(frozen=True)
class Kept:
    """What goes from one bundle into the new one unchanged."""

    bundle: Bundle
    extractors: dict[str, Extractor]
    classifiers: dict[str, Classifier]


@dataclass(frozen=True)
class Plan:
    recipe: Recipe  # with what it inherits filled in
    steps: list[Step]
    kept: Kept | None = None
    scope_from: Bundle | None = None  # whose scope model still applies, and so is carried over
    rival: Bundle | None = None  # that a fine-tuned model is compared with
    trained_on: tuple[Seen, ...] = ()  # by any classifier whose weights live on
    dropped: tuple[str, ...] = ()  # classifiers whose extractor changes, and that are not retrained


def decide(recipe: Recipe, base: Bundle | None) -> Plan:
    """Raises `RecipeError` if the recipe needs something that `base` cannot give."""
    if base is None:
        if recipe.inherit or recipe.warm_start:
            raise RecipeError(
                "This recipe starts from a bundle. Name one with --from, or `shipped`."
            )
        for part in ("guide", "extractor"):
            if not getattr(recipe, part):
                raise RecipeError(
                    f"The recipe trains no {part}. Name a bundle to reuse with --from."
                )
        return Plan(recipe, _steps(recipe, None))

    manifest = base.manifest
    renewed = manifest.first_extractor in recipe.extractors
    recipe = _inherit(recipe, base, renewed)
    _check_reuse(recipe, base)
    steps = _steps(recipe, base)
    # A run that trains the first extractor from the beginning makes a model of its own.
    afresh = renewed and not any(step.start for step in steps)
    same_crop = recipe.preprocessing == manifest.preprocessing or not renewed
    extractors = {
        name: extractor
        for name, extractor in manifest.extractors.items()
        if same_crop and not afresh and name not in recipe.extractors
    }
    readable = {*extractors, CROP} if extractors else set()
    same_labels = manifest.labels == recipe.labels
    classifiers = {
        name: classifier
        for name, classifier in manifest.classifiers.items()
        if same_labels and not afresh and (classifier.members or classifier.reads in readable)
    }
    fresh_scope = (renewed and not recipe.finetune) or (recipe.scope and recipe.scope.afresh)
    trained = {step.classifier.name for step in steps}
    return Plan(
        recipe,
        steps,
        Kept(base, extractors, classifiers),
        scope_from=base if manifest.scope and not fresh_scope else None,
        rival=base if recipe.finetune else None,
        trained_on=() if afresh else tuple(seen for seen in base.seen if seen.role == "trained"),
        dropped=tuple(
            name
            for name, classifier in manifest.classifiers.items()
            if not afresh and classifier.graph and name not in {*classifiers, *trained}
        ),
    )


def _steps(recipe: Recipe, base: Bundle | None) -> list[Step]:
    def start(classifier: ClassifierRecipe, extractor: ExtractorRecipe | None) -> Bundle | None:
        if not base or classifier.name not in base.manifest.classifiers:
            return None
        # A head is soon trained, so only fine-tuning goes on from one.
        whole = extractor or classifier.trunk
        return base if recipe.finetune or (recipe.warm_start and whole) else None

    return [
        Step(
            classifier,
            extractor,
            recipe.distillation if classifier is recipe.classifier else None,
            start(classifier, extractor),
        )
        for classifier, extractor in recipe.networks
    ]


def _inherit(recipe: Recipe, base: Bundle, renewed: bool) -> Recipe:
    table, manifest = recipe.model_dump(), base.manifest
    if recipe.inherit:
        table |= manifest.model_dump(include=_INHERITED)
        targets = table["calibration"]
        targets["guarded"] = [label for label in targets["guarded"] if label in table["malignant"]]
    elif not renewed:  # a kept extractor is only right for the crops that it was trained on
        table["preprocessing"] |= manifest.preprocessing.model_dump(exclude={"guide_size"})
    if recipe.finetune:
        table |= _finetuned(table, base)
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        raise RecipeError(f"The recipe does not fit that bundle: {error}") from error


def _finetuned(table: dict[str, Any], base: Bundle) -> dict[str, Any]:
    """The recipe's tables for each network of the classifier that it names, in that one's shape."""
    manifest, name = base.manifest, table["classifier"]["name"]
    name = manifest.default_classifier if name == DEFAULT else name
    if name not in manifest.classifiers:
        raise RecipeError(
            f"That bundle has no classifier '{name}'. Choose one of "
            f"""{", ".join(manifest.classifiers)}, as in --set 'classifier.name="la"'."""
        )
    networks = []
    for member in manifest.members(name):
        if (reads := manifest.classifiers[member].reads) == CROP:
            raise RecipeError(
                f"'{member}' has a trunk of its own, and cannot be fine-tuned. Train it again from "
                "its recipe, with your data among the --data."
            )
        made = _recorded(base, "classifier", member)
        network = table["classifier"] | {key: made[key] for key in ("name", "head", "description")}
        extractor = table["extractor"]
        if extractor:
            extractor = extractor | recorded_extractor(base, str(reads))
        networks.append((network | {"reads": reads}, extractor))
    (classifier, extractor), *others = networks
    companions = {other["name"]: other | {"extractor": own} for other, own in others}
    return {
        "classifier": classifier,
        "extractor": extractor,
        "companions": companions | table["companions"],
    }


def recorded_extractor(base: Bundle, name: str) -> dict[str, Any]:
    """The keys of a recipe that give one of a bundle's extractors its shape."""
    made = _recorded(base, "extractor", name) | {"name": name}
    return {key: made.get(key) for key in _ARCHITECTURE}


def _recorded(base: Bundle, part: str, name: str) -> dict[str, Any]:
    """The table by which a classifier or an extractor was last trained."""
    tables = (past[part] for past in reversed(base.manifest.recipes) if part in past)
    return next(table for table in tables if table.get("name", name) == name)


def _check_reuse(recipe: Recipe, base: Bundle) -> None:
    """A part is only right for the inputs and labels that it was trained on."""
    for name in () if recipe.guide else GUIDE_SETTINGS:
        theirs = getattr(base.manifest.preprocessing, name)
        if theirs != getattr(recipe.preprocessing, name):
            raise RecipeError(
                f"To reuse that bundle's guide, set preprocessing.{name} to {theirs}."
            )
    if not recipe.classifier and base.manifest.labels != recipe.labels:
        raise RecipeError(
            f"To reuse that bundle's classifiers, set labels to {base.manifest.labels}."
        )
