"""One answer for several views of a lesion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from dermacaps.assessment import Assessment
from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.decode import Source
from dermacaps.lesion.context import Context
from dermacaps.lesion.rating import MOST_VIEWS, Rater, Rating
from dermacaps.runtime.threads import together


@dataclass(frozen=True, kw_only=True)
class LesionAssessment(Rating):
    """The rating of the views' mean logits."""

    images: tuple[Assessment | ImageError, ...]  # each view's own answer, or why it has none


def combine_views(
    images: Sequence[Source], assess: Callable[[Source], Assessment], rater: Rater, threads: int = 1
) -> LesionAssessment:
    """A view that gets no answer is left out. If none gets one, the first's error is raised."""
    if isinstance(images, str | bytes) or not 0 < len(images) <= MOST_VIEWS:
        raise ImageError(ErrorCode.BAD_REQUEST, f"Give a list of 1 to {MOST_VIEWS} views.")

    def attempt(image: Source) -> Assessment | ImageError:
        try:
            return assess(image)
        except ImageError as error:
            if error.code is ErrorCode.BAD_REQUEST:  # the caller's fault, and not this view's
                raise
            return ImageError(error.code, error.message)  # its frames hold the pixels

    views = together(attempt, images, threads)
    answered = [view for view in views if isinstance(view, Assessment)]
    if not answered:
        raise cast(ImageError, views[0])
    rated = [view for view in answered if view.risk] or answered
    rating = rater.several(
        [list(view.logits.values()) for view in rated],
        [view.risk for view in rated],
        [warning for view in rated for warning in view.warnings],
        next(filter(None, (view.known for view in rated)), Context()),
    )
    return LesionAssessment(**vars(rating), images=tuple(views))
