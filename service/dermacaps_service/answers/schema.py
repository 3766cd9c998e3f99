"""What `/predict` and `dermacaps predict --json` answer. Imports nothing of the web framework."""

import base64
import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from dermacaps.assessment import Assessment, OtherLesion
from dermacaps.bundle import ModelInfo, Risk
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.geometry.arrays import Box
from dermacaps.lesion.rating import Rating, UsedContext
from dermacaps.lesion.size import Size
from dermacaps.stages.descriptors import Descriptors
from dermacaps.stages.scope import Caution
from dermacaps_service.answers.codes import ServiceCode
from dermacaps_service.answers.explain import Explanation, Point, explain, points


class LesionMask(BaseModel):
    """One region, at the size of the upright image."""

    width: int
    height: int
    png_base64: str = Field(description="255 inside the lesion and 0 outside.")
    contour: list[Point] = Field(description="Closed; [x, y] in the mask's pixels.")


class Verdict(BaseModel):
    """What is said of a lesion, from one view or from several."""

    malignancy_probability: float = Field(ge=0, le=1)
    risk: Risk | None = Field(description="Null when a refused image was forced.")
    probability_band: Risk = Field(description="The band of the probability, before any warning.")
    diagnoses: dict[str, float] = Field(description="Each label's probability. They sum to 1.")
    most_serious: str | None = Field(description="The gravest label that is not ruled out.")
    context: UsedContext | None = Field(description="Null where no age or site is known.")
    warnings: list[Caution]
    model: ModelInfo

    @staticmethod
    def fields_of(rating: Rating) -> dict[str, Any]:
        """This class's fields, from the library's result."""
        band = rating.model.thresholds.band(rating.malignancy_probability)
        own = {name: value for name, value in vars(rating).items() if name in Verdict.model_fields}
        return own | {"probability_band": band}


Opinions = Annotated[
    dict[str, Verdict] | None,
    Field(
        exclude_if=lambda value: value is None,
        description="Only with `opinions`: what each of the other classifiers says.",
    ),
]


class Prediction(Verdict):
    """The answer for one image."""

    mask: LesionMask
    descriptors: Descriptors
    size: Size | None = Field(description="Null where the scale is not known.")
    other_lesions: list[OtherLesion] = Field(description="The less concerning ones, if any.")
    image_sha256: str
    explanation: Explanation | None = Field(
        default=None, exclude_if=lambda value: value is None, description="Only with `explain`."
    )
    opinions: Opinions = None

    @classmethod
    def of(cls, assessment: Assessment, *, explained: bool = False) -> Self:
        """The library's result, in the form that is sent."""
        return cls(
            **cls.fields_of(assessment),
            mask=LesionMask(
                width=assessment.width,
                height=assessment.height,
                png_base64=base64.b64encode(assessment.mask_png()).decode(),
                contour=points(assessment.contour),
            ),
            descriptors=assessment.descriptors,
            size=assessment.size,
            other_lesions=list(assessment.other_lesions),
            image_sha256=assessment.image_sha256,
            explanation=explain(assessment) if explained else None,
        )


class Error(BaseModel):
    code: ErrorCode | ServiceCode
    message: str = Field(description="The cause, and what to do.")


class Failure(BaseModel):
    error: Error

    @classmethod
    def of(cls, error: ImageError) -> Self:
        """The library's result, in the form that is sent."""
        return cls.model_validate({"error": {"code": error.code, "message": error.message}})


def parse_box(text: str) -> Box:
    """A box as users write it: `left,top,right,bottom`."""
    try:
        left, top, right, bottom = map(float, text.split(","))
        if left < right and top < bottom and math.isfinite(right - left + bottom - top):
            return left, top, right, bottom
    except ValueError:
        pass
    raise ImageError(
        ErrorCode.BAD_REQUEST,
        "Give the box as left,top,right,bottom in pixels, such as 120,80,360,300.",
    )
