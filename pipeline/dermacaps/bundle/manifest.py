"""What `bundle.json` holds."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

FORMAT_VERSION = 3
FIRST_EXTRACTOR = "resnet"  # its name, unless a recipe gives another
CROP = "crop"  # what a classifier with a trunk of its own reads, in place of an extractor


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Risk(StrEnum):
    LOW = "low"
    INTERMEDIATE = "intermediate"
    HIGH = "high"


class Thresholds(Record):
    """The malignancy probabilities at which the two upper risk bands start."""

    intermediate: float = Field(ge=0, le=1)
    high: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.intermediate > self.high:
            raise ValueError("the threshold `intermediate` must not lie above `high`")
        return self

    def band(self, probability: float) -> Risk:
        """The band of a probability, before any warning raises it."""
        if probability >= self.high:
            return Risk.HIGH
        return Risk.LOW if probability < self.intermediate else Risk.INTERMEDIATE


class ModelInfo(Record):
    """Which model gave an answer."""

    name: str
    version: str
    thresholds: Thresholds
    prevalence: float


class Preprocessing(Record):
    """How an image becomes the networks' inputs. Sizes are in pixels."""

    working_size: int = Field(ge=64)
    jpeg_quality: int | None = Field(default=None, ge=1, le=100)
    guide_size: int = Field(ge=32)
    crop_size: int = Field(ge=32)
    crop_from: Literal["decoded", "working"] = "working"  # the pixels that the crop is cut from
    posed: bool = False  # the networks see each picture in a pose that its content decides
    most_lesions: int = Field(default=1, ge=1)  # that are assessed in one image
    crop_margin: float = Field(gt=0)  # the crop's side over the lesion's
    crop_least: float = Field(gt=0, le=1)  # the smallest crop, as a share of the frame's side


class Calibration(Record):
    """Probabilities are softmax(logits / temperature + offsets)."""

    temperature: float = Field(gt=0)
    offsets: list[float]  # one for each label
    prevalence: float  # the malignant share that the probabilities assume


class ContextModel(Record):
    """What age and body site add to the calibrated log-odds of malignancy."""

    per_decade: float
    neutral_age: float  # years; it adds nothing
    oldest: float  # years; a greater age counts as this
    sites: dict[str, float]


class CalibrationStatus(StrEnum):
    """Whose cases a classifier's probabilities and thresholds were fitted on."""

    TRAINING = "training"  # the `val` part of its training data
    THIS_SITE = "this_site"  # a site's own, by `dermacaps calibrate`
    NOT_THIS_SITE = "not_this_site"  # as `TRAINING`, though another classifier has a site's


class Band(Record):
    images: int
    malignant: int


class Result(Record):
    """What a classifier did on one part of one data set."""

    dataset: str
    split: Literal["val", "test", "site"]  # `val` was tuned on; `site` is cross-validated
    images: int
    malignant: int
    figures: dict[str, float]
    bands: dict[Risk, Band]


class Extractor(Record):
    """A network that turns a crop into features: two graphs over one file of int8 weights."""

    quantized: str
    floating: str
    weights: str
    size: int = Field(ge=32)  # pixels; the crop is reduced to this
    outputs: list[str]  # the graphs', in order; classifiers read `features`
    summary: str = "summary"  # the output that the scope stage reads of the first extractor

    @property
    def files(self) -> tuple[str, str, str]:
        """The names of its three files."""
        return self.quantized, self.floating, self.weights


class Classifier(Record):
    """One `graph`, or an ensemble, whose logits are the mean of its `members`'."""

    description: str
    graph: str | None = None
    reads: str | None = None  # an extractor's name, or `CROP`
    members: list[str] = []
    fitted_on: dict[str, str]  # the checksum of each file that its calibration depends on
    calibration: Calibration
    thresholds: Thresholds
    status: CalibrationStatus = CalibrationStatus.TRAINING
    context: ContextModel | None = None  # without one, age and site move no probability
    palette_shift: list[float] = []  # added to the logits of an image that has a palette's colours
    results: list[Result]
    probes: list[list[float]]  # its logits for `dermacaps.synthetic.probes()`


class Scope(Record):
    """What decides whether an image may be judged; see `dermacaps.stages.scope`."""

    weights: str
    fitted_on: dict[str, str]  # the checksums of its weights, and of the graphs that feed them
    limits: dict[str, float]  # by the name of a measurement
    figures: dict[str, float]  # measured as it was fitted


class Manifest(Record):
    """`bundle.json`."""

    format_version: int = FORMAT_VERSION
    licence: str
    intended_use: str
    labels: list[str]
    malignant: list[str]
    preprocessing: Preprocessing
    guide: str
    scene: str | None = None  # the graph that shows the scope stage the whole frame
    extractors: dict[str, Extractor]  # the first also serves the scope stage, and so always runs
    default_classifier: str
    classifiers: dict[str, Classifier]
    scope: Scope | None = None  # without one, nothing is refused or warned of
    # For `nv` and `mel`, each descriptor's 5th, 50th and 95th percentile in `val`.
    descriptor_ranges: dict[str, dict[str, tuple[float, float, float]]] = {}
    recipes: list[dict[str, Any]]  # every run that made this bundle, oldest first
    checksums: dict[str, str]  # SHA-256, by file name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.malignant or not set(self.malignant) < set(self.labels):
            raise ValueError("`malignant` must name some of the `labels`, and not all")
        if self.default_classifier not in self.classifiers:
            raise ValueError("`default_classifier` must name one of the `classifiers`")
        single = {name for name, classifier in self.classifiers.items() if classifier.graph}
        for name, classifier in self.classifiers.items():
            if len(classifier.calibration.offsets) != len(self.labels):
                raise ValueError(f"the classifier '{name}' needs an offset for each label")
            if not set(self.members(name)) <= single:
                raise ValueError(f"the classifier '{name}' needs a graph, or members that have one")
            if name in single and classifier.reads not in (*self.extractors, CROP):
                raise ValueError(f"the classifier '{name}' reads an extractor that is not there")
        return self

    @property
    def first_extractor(self) -> str:
        """The name of the extractor that also serves the scope stage."""
        return next(iter(self.extractors))

    def members(self, classifier: str) -> list[str]:
        """The classifiers whose graphs make up this one: itself, unless it is an ensemble."""
        return self.classifiers[classifier].members or [classifier]

    def extractors_for(self, classifiers: Iterable[str]) -> list[str]:
        """The extractors that must run for these classifiers to answer."""
        read = {self.classifiers[one].reads for name in classifiers for one in self.members(name)}
        return [name for name in self.extractors if name in read or name == self.first_extractor]
