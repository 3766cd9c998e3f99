"""What `/info` says about the service and its model."""

from importlib.metadata import version
from typing import Self

from pydantic import BaseModel, Field

from dermacaps import Pipeline
from dermacaps.bundle import CalibrationStatus, ContextModel, ModelInfo, Result, Risk
from dermacaps.calibration.bands import BandMeaning, meanings
from dermacaps.calibration.points import OperatingPoint, operating_points, point_in_force
from dermacaps.calibration.scores import Scores
from dermacaps.datasets.labels import FULL_NAMES
from dermacaps.formats import picture
from dermacaps.formats.signatures import FORMATS
from dermacaps.lesion.context import SITES


class Licences(BaseModel):
    code: str = "MIT"
    weights: str


class Limits(BaseModel):
    max_bytes: int = picture.MAX_BYTES
    max_jpeg_pixels: int = picture.MAX_JPEG_PIXELS
    max_pixels: int = picture.MAX_PIXELS
    min_side: int = picture.MIN_SIDE
    formats: tuple[str, ...] = FORMATS


class Label(BaseModel):
    name: str
    malignant: bool


class ClassifierInfo(ModelInfo):
    description: str
    status: CalibrationStatus = Field(description="Whose cases it was calibrated on.")
    context: ContextModel | None
    bands: dict[Risk, BandMeaning] = Field(description="What each means at this `prevalence`.")
    results: list[Result]
    operating_points: list[OperatingPoint] = Field(
        description="What `calibrate --sensitivity` would set, for 90, 95, 97 and 99%. It is empty "
        "for a bundle without validation scores, and lacks a point that they are too few to show."
    )
    operating_point: OperatingPoint | None = Field(description="The one in force.")


class Info(BaseModel):
    version: str = Field(description="Of dermacaps. Each classifier has its own.")
    licences: Licences
    intended_use: str
    device: str
    limits: Limits
    labels: dict[str, Label] = Field(description="By the keys of a prediction's `diagnoses`.")
    sites: tuple[str, ...] = Field(
        default=SITES, description="The body sites that a `context` may name."
    )
    descriptor_ranges: dict[str, dict[str, tuple[float, float, float]]] = Field(
        description="For nevi and melanomas, each descriptor's 5th, 50th and 95th percentile."
    )
    default_classifier: str
    classifiers: dict[str, ClassifierInfo]

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        """Describe a loaded pipeline."""
        manifest, scores = pipeline.bundle.manifest, Scores.of(pipeline.bundle)
        return cls(
            version=version("dermacaps"),
            licences=Licences(weights=manifest.licence),
            intended_use=manifest.intended_use,
            device=pipeline.device,
            limits=Limits(),
            labels={
                label: Label(
                    name=FULL_NAMES.get(label, label), malignant=label in manifest.malignant
                )
                for label in manifest.labels
            },
            descriptor_ranges=manifest.descriptor_ranges,
            default_classifier=pipeline.model.name,
            classifiers={
                name: ClassifierInfo(
                    **dict(pipeline.bundle.info(name)),
                    description=classifier.description,
                    status=classifier.status,
                    context=classifier.context,
                    bands=meanings(classifier.results, classifier.calibration.prevalence),
                    results=classifier.results,
                    operating_points=operating_points(own, classifier) if own else [],
                    operating_point=point_in_force(own, classifier) if own else None,
                )
                for name, classifier in manifest.classifiers.items()
                for own in [scores.get(name)]
            },
        )
