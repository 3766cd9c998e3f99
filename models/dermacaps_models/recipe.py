"""A recipe: every number that a training run uses."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from dermacaps.bundle import FIRST_EXTRACTOR, Preprocessing, Record

DEFAULT = "default"  # as the name of a classifier to fine-tune: the bundle's default one
GUIDE_SETTINGS = ("working_size", "guide_size")  # what its inputs depend on

Augmentations = dict[str, dict[str, Any]]
"""Transforms by name, in order, each with its arguments; see `data.augment`."""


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
    relative: bool = False  # scale each pretrained kernel's rate by the size of its weights
    average: float = 0.1  # share of the steps that the moving average of the weights spans
    keep: float = Field(default=0, ge=0, lt=1)  # the starting weights' share in the result
    validations: int = Field(default=10, ge=1)  # evenly spaced
    patience: int | None = None  # stop after so many validations without a better score


class GuideRecipe(Record):
    encoder: str
    pretrained: bool = True
    levels: int = Field(ge=1, le=4)  # of the pyramid: strides 4, 8, 16 and 32
    channels: int
    source_power: float  # a data set is drawn in proportion to its size to this power
    pairs: float = Field(default=0, ge=0, le=1)  # share of the images that get a second lesion
    augment: Augmentations
    schedule: Schedule


class ExtractorRecipe(Record):
    name: str = Field(default=FIRST_EXTRACTOR, pattern=r"^[a-z0-9_-]+$")
    backbone: str  # timm's name of a ResNet, or of a vision transformer (`vit_…`)
    size: int | None = Field(default=None, ge=32)  # pixels; without one, that of the crop
    pretrained: bool = True
    per_image: bool  # standardize by each crop's own mean and variance
    drop_path: float = 0.0
    drop_patches: float = Field(default=0.0, ge=0, lt=1)  # of a transformer, in training
    merge_after: int | None = Field(default=None, ge=0)  # blocks; the rest see half as many patches
    frozen: tuple[str, ...] = ()  # layers of the backbone that are not trained, which is quicker
    quantization_images: int = Field(ge=1)

    def side(self, crop_size: int) -> int:
        """The side of its input, in pixels."""
        return min(self.size or crop_size, crop_size)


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
    imitation: float = Field(default=0.0, ge=0)  # of the default classifier, or its first member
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
    class_power: float  # within a camera, a label is drawn by its count of lesions to this power
    source_power: float  # and a camera by its own count to this one
    # The same for every camera, whose count is then that of its scarcer side.
    malignant_share: float | None = None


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
    trunk: TrunkRecipe | None = None  # without one, the head reads an extractor's features
    reads: str | None = None  # which extractor of the bundle; by default the first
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


class Companion(ClassifierRecipe):
    """A further classifier, which may bring an extractor of its own."""

    extractor: ExtractorRecipe | None = None


class Ensemble(Record):
    """A classifier that averages its members' logits. It becomes the default."""

    name: str = Field(default="ensemble", pattern=r"^[a-z0-9_-]+$")
    description: str
    members: list[str] = Field(min_length=2)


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
    in_each: float = Field(default=0, ge=0, lt=1)  # the least sensitivity in any one clinic
    specificity: float = Field(gt=0, le=1)  # where `high` starts
    guarded: tuple[str, ...] = ()  # labels that must reach that sensitivity by themselves
    cautious: bool = False  # expect that sensitivity of new cases; `val` must be large enough


class Limits(Record):
    """For the measurements of `dermacaps.stages.scope` that need no fitting; see docs/scope.md."""

    other_like: float = -2.5  # log-odds
    boxed: float = 0.88  # the guide's mean probability
    swapped: float = 0.03  # the logarithm of blue over red
    blue: float = 0.1  # likewise, of the skin alone
    colours: float = 257  # distinct ones; a palette image has 256 at most
    light: float = 55  # grey levels
    glare: float = 0.7  # share of the lesion and the skin beside it
    contrast: float = 2.0  # grey levels
    colour: float = 6  # grey levels
    blur: float = 5.5  # broad detail over fine detail
    confidence: float = 0.9
    border: float = 0.94  # the same probability; under it, masks of `val` overlap by about 0.65
    distinction: float = 0.04  # the logarithm of a ratio of colours
    area: float = 0.9  # share of the frame
    rival: float = 0.15  # share of the lesion's area
    cut: float = 0.12  # share of the border


class Detector(Record):
    refused: float = Field(ge=0, lt=1)  # the share of a new camera's images that it may refuse
    least: float  # its lowest limit, in log-odds


class SceneRecipe(Record):
    backbone: str  # timm's name
    pretrained: bool = True
    schedule: Schedule


class ScopeRecipe(Record):
    afresh: bool = False  # keep nothing of the scope model of `--from`
    scene: SceneRecipe | None = None  # is trained unless that model is kept
    images: int = Field(ge=10)  # the most dermoscopy images to fit on; half as many set limits
    drawn: int = Field(ge=10)  # pictures of other things, which the code draws
    others: int = Field(default=1500, ge=10)  # pictures made from `--others`
    photos: int = Field(default=720, ge=0)  # pictures made from `--photos`; 0 does without
    penalty: float = Field(default=0.05, gt=0)  # on the detectors' squared weights
    axes: int = Field(default=48, ge=1)  # principal components
    other: Detector = Detector(refused=0.003, least=-0.5)
    photo: Detector = Detector(refused=0.005, least=1)
    bgr: Detector = Detector(refused=0, least=1)
    photo_like: float = 0.0  # the log-odds from which that detector warns
    unfamiliar: float = Field(default=0.02, ge=0, lt=1)  # of `val`
    limits: Limits = Limits()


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
    warm_start: bool = False  # the guide, extractors and trunks go on from those of `--from`
    guide: GuideRecipe | None = None  # a part that is absent comes from `--from`
    extractor: ExtractorRecipe | None = None
    classifier: ClassifierRecipe | None = None
    distillation: Distillation | None = None
    # Further classifiers, by name. A file lists recipes here, and their `classifier` is taken.
    companions: dict[str, Companion] = Field(default_factory=dict)
    ensemble: Ensemble | None = None

    @property
    def networks(self) -> list[tuple[ClassifierRecipe, ExtractorRecipe | None]]:
        """Each classifier to train, and the extractor that is trained with it."""
        first = [(self.classifier, self.extractor)] if self.classifier else []
        return [*first, *((each, each.extractor) for each in self.companions.values())]

    @property
    def extractors(self) -> list[str]:
        """The names of the extractors to train."""
        return [extractor.name for _, extractor in self.networks if extractor]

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
        for classifier, extractor in self.networks:
            if extractor and classifier.trunk:
                raise ValueError("a `classifier` with a `trunk` of its own trains no `extractor`")
            if extractor and classifier.loss.imitation:
                raise ValueError("a new `extractor` has no classifier to imitate yet")
        for names in ([classifier.name for classifier, _ in self.networks], self.extractors):
            if len(set(names)) < len(names):
                raise ValueError("each classifier and each extractor needs a `name` of its own")
        if self.distillation and not self.extractor:
            raise ValueError("`distillation` needs an `extractor` to train")
        return self
