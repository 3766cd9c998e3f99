"""What `/lesion` and `/follow-up` answer, and their commands with `--json`."""

from typing import Self

from pydantic import BaseModel, Field

from dermacaps.errors import ImageError
from dermacaps.lesion.change import Ratio
from dermacaps.series.views import LesionAssessment
from dermacaps.series.visits import FollowUp
from dermacaps_service.answers.explain import preview
from dermacaps_service.answers.schema import Failure, Opinions, Prediction, Verdict


class LesionAnswer(Verdict):
    """One answer for several views of a lesion."""

    images: list[Prediction | Failure] = Field(description="Each view's answer or error, in order.")
    opinions: Opinions = None

    @classmethod
    def of(cls, lesion: LesionAssessment, *, explained: bool = False) -> Self:
        """The library's result, in the form that is sent."""
        images = [
            Failure.of(view)
            if isinstance(view, ImageError)
            else Prediction.of(view, explained=explained)
            for view in lesion.images
        ]
        return cls(**Verdict.fields_of(lesion), images=images)


class FollowUpAnswer(BaseModel):
    """How a lesion differs between two visits. No change here rules out cancer."""

    before: Prediction
    after: Prediction
    transform: list[list[float]] = Field(description="2×3, from `after`'s pixels to `before`'s.")
    area_ratio: Ratio | None = Field(
        description="After over before. Null if the skin gave no scale."
    )
    shape_change: dict[str, float] = Field(description="Of the descriptors: after less before.")
    colour_change: dict[str, float] | None = Field(description="CIELAB, each against its own skin.")
    aligned: str = Field(description="`after` in the frame of `before`, as a data URL.")

    @classmethod
    def of(cls, visits: FollowUp, *, explained: bool = False) -> Self:
        """The library's result, in the form that is sent."""
        return cls(
            before=Prediction.of(visits.before, explained=explained),
            after=Prediction.of(visits.after, explained=explained),
            transform=visits.transform.round(6).tolist(),
            area_ratio=visits.area_ratio,
            shape_change=visits.shape_change,
            colour_change=visits.colour_change,
            aligned=preview(visits.aligned),
        )
