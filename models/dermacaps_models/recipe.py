"""A recipe: every number that a training run uses."""

import tomllib
from functools import reduce
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from dermacaps.bundle import Preprocessing, Record
from dermacaps.errors import RecipeError
from dermacaps_models.scope.recipe import ScopeRecipe

SHIPPED = Path(__file__).parent / "recipes"
GUIDE_SETTINGS = ("working_size", "jpeg_quality", "guide_size")  # what its inputs depend on

Augmentations = dict[str, dict[str, Any]]
"""Transforms by name, in order, each with its arguments; see `training.augment`."""


class Schedule(Record):
    epochs: float = Field(gt=0)  # an epoch draws as many images as `train` has
    batch_size: int = Field(ge=2)  # over all processes
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(gt=0)  # of new layers, at the peak of a cosine schedule
    backbone_rate: float = 1.0  # the pretrained layers' share of it
    layer_decay: float = 1.0  # and each earlier layer's share of the next one's
    momentum: float = 0.9
    weight_decay: float = 0.05
    warmup: float = 0.05  # share of the steps
    clip: float = 5.0  # the largest gradient norm
    average: float = 0.1  # share of the steps that the moving average of the weights spans
    validations: int = Field(default=10, ge=1)  # evenly spaced
    patience: int | None = None  # stop after so many validations without a better score


class GuideRecipe(Record):
    encoder: str
    pretrained: bool = True
    levels: int = Field(ge=1, le=4)  # of the pyramid: strides 4, 8, 16 and 32
    channels: int
    source_power: float  # a data set is drawn in proportion to its size to this power
    augment: Augmentations
    schedule: Schedule


class ExtractorRecipe(Record):
    backbone: str
    pretrained: bool = True
    per_image: bool  # standardize by each crop's own mean and variance
    drop_path: float = 0.0
    frozen: tuple[str, ...] = ()  # layers of the backbone that are not trained, which is quicker
    quantization_images: int = Field(ge=1)


class HeadRecipe(Record):
    """`kind` names a module of `dermacaps_models.capsules`; other keys go to its `Head`."""

    model_config = ConfigDict(extra="allow")
    kind: str = Field(pattern=r"^[a-z_]+$")


class TrunkRecipe(HeadRecipe):
    """`kind` names a module of `dermacaps_models.networks`; other keys go to its `Trunk`."""

    size: int = Field(ge=1)  # pixels; the crop is reduced to this


class DecoderRecipe(Record):
    kind: Literal["dense", "deconvolutional"]
    widths: list[int] = Field(min_length=1)


class Loss(Record):
    """The weight of each term."""

    cross_entropy: float = Field(default=1.0, ge=0)
    margin: float = Field(default=0.0, ge=0)
    reconstruction: float = Field(default=0.0, ge=0)  # of the sum of the squared errors
    imitation: float = Field(default=0.0, ge=0)  # of the bundle's default classifier
    temperature: float = Field(default=2.0, gt=0)  # at which that one is imitated

    @model_validator(mode="after")
    def _teaches(self) -> Self:
        if not (self.cross_entropy or self.margin or self.imitation):
            raise ValueError("`loss` needs `cross_entropy`, `margin` or `imitation` above 0")
        return self


class Pretraining(Record):
    """A first stage, which trains a trunk under a head that is then dropped."""

    head: HeadRecipe
    loss: Loss = Loss()
    schedule: Schedule


class Sampling(Record):
    class_power: float  # within a data set, a label is drawn by its count to this power
    source_power: float
    malignant_share: float | None = None  # made the same in each data set that has both sides


class Jitter(Record):
    """How a training crop differs from the served one."""

    zoom: float  # each is the deviation of a normal distribution; this one of the side's logarithm
    stretch: float
    shift: float  # share of the side
    rotation: float  # degrees either way, on top of quarter turns and flips
    rotation_share: float  # of the images
    cut: float  # the least that is kept of one side, when it is cut
    cut_share: float


class ClassifierRecipe(Record):
    name: str = Field(pattern=r"^[a-z0-9_-]+$")
    description: str
    head: HeadRecipe
    trunk: TrunkRecipe | None = None  # without one, the head reads the bundle's extractor
    pretraining: Pretraining | None = None
    decoder: DecoderRecipe | None = None
    loss: Loss = Loss()
    sampling: Sampling
    jitter: Jitter
    augment: Augmentations
    mixup: float = 0.0  # share of the images that are blended with another
    views: int = Field(default=4, ge=1)  # cached for each image, when the extractor is reused
    schedule: Schedule

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.pretraining or self.decoder) and not self.trunk:
            raise ValueError("`pretraining` and a `decoder` need a `trunk`")
        if bool(self.decoder) != bool(self.loss.reconstruction):
            raise ValueError("a `decoder` and a `loss.reconstruction` above 0 go together")
        if self.pretraining and self.pretraining.loss.reconstruction:
            raise ValueError("`pretraining` has no decoder, so no `loss.reconstruction`")
        return self


class TeacherRecipe(Record):
    backbone: str
    pretrained: bool = True
    size: int
    drop_path: float = 0.0
    mixup: float = 0.0
    schedule: Schedule


class Distillation(Record):
    temperature: float
    label_weight: float
    logit_weight: float
    feature_weight: float
    teachers: dict[str, TeacherRecipe] = Field(min_length=1)


class Targets(Record):
    """What calibration aims at."""

    prevalence: float | None = Field(default=None, gt=0, lt=1)  # without one, that of `val`
    sensitivity: float = Field(gt=0, le=1)  # where `low` ends
    specificity: float = Field(gt=0, le=1)  # where `high` starts
    guarded: tuple[str, ...] = ()  # labels that must reach that sensitivity by themselves
    cautious: bool = False  # expect that sensitivity of new cases; `val` must be large enough


class Recipe(Record):
    seed: int
    licence: str
    intended_use: str
    labels: list[str] = Field(min_length=2)
    malignant: list[str] = Field(min_length=1)
    preprocessing: Preprocessing
    calibration: Targets
    scope: ScopeRecipe | None = None
    inherit: bool = False  # the labels, preprocessing, licence and intended use are `--from`'s
    finetune: bool = False  # so are the architecture and the starting weights of what is trained
    guide: GuideRecipe | None = None  # a part that is absent comes from `--from`
    extractor: ExtractorRecipe | None = None
    classifier: ClassifierRecipe | None = None
    distillation: Distillation | None = None
    # Further classifiers, by name. A file lists recipes here, and their `classifier` is taken.
    companions: dict[str, ClassifierRecipe] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not set(self.malignant) < set(self.labels):
            raise ValueError("`malignant` must name some of the `labels`, and not all")
        if not set(self.calibration.guarded) <= set(self.malignant):
            raise ValueError("`calibration.guarded` may only name `malignant` labels")
        if self.extractor and not self.classifier:
            raise ValueError("an `extractor` is trained with a `classifier`")
        if self.finetune and not (self.inherit and self.classifier):
            raise ValueError("`finetune` needs `inherit`, and a `classifier` to train")
        if self.extractor and self.classifier and self.classifier.trunk:
            raise ValueError("a `classifier` with a `trunk` of its own trains no `extractor`")
        if self.extractor and self.classifier and self.classifier.loss.imitation:
            raise ValueError("a new `extractor` has no classifier to imitate yet")
        names = [c.name for c in (self.classifier, *self.companions.values()) if c]
        if len(set(names)) < len(names):
            raise ValueError("each classifier needs a `name` of its own")
        if self.distillation and not self.extractor:
            raise ValueError("`distillation` needs an `extractor` to train")
        return self


def load(name: str | Path, *changes: str | dict[str, Any]) -> Recipe:
    """A shipped recipe by name, or a TOML file. Each change, TOML or a table, is laid over it."""
    try:
        tables = [tomllib.loads(c) if isinstance(c, str) else c for c in changes]
        return Recipe.model_validate(reduce(_merge, tables, _read(name, Path())))
    except (tomllib.TOMLDecodeError, ValidationError, RecursionError) as error:
        raise RecipeError(f"The recipe {name} is not valid: {error}") from error


def _read(name: str | Path, beside: Path) -> dict[str, Any]:
    path = beside / name if Path(name).suffix == ".toml" else SHIPPED / f"{name}.toml"
    if not path.is_file():
        shipped = ", ".join(sorted(p.stem for p in SHIPPED.glob("*.toml")))
        raise RecipeError(f"There is no recipe {name}. Name a .toml file, or one of: {shipped}.")
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    base = table.pop("extends", None)
    if isinstance(listed := table.get("companions"), list):
        table["companions"] = {
            Path(other).stem: _read(other, path.parent).get("classifier")
            for other in map(str, listed)
        }
    return _merge(_read(base, path.parent), table) if base else table


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables merge key by key, unless the `kind` changes. `false` removes a table or a number."""
    merged = dict(base) if changes.get("kind") in (None, base.get("kind")) else {}
    for key, value in changes.items():
        if value is False and not isinstance(merged.get(key, False), bool):
            del merged[key]
        elif isinstance(merged.get(key), dict) and isinstance(value, dict):
            merged[key] = _merge(merged[key], value)
        else:
            merged[key] = value
    return merged
