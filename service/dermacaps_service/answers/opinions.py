"""Second opinions: what a bundle's other classifiers say, from one pass over each image."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from dermacaps import Pipeline
from dermacaps.assessment import Assessment
from dermacaps.errors import ImageError
from dermacaps.lesion.rating import Rater, Rating
from dermacaps.series.views import LesionAssessment, combine_views
from dermacaps_service.answers.schema import Verdict


def image_opinions(
    pipeline: Pipeline, file: bytes, classifier: str | None = None, **given: Any
) -> tuple[Assessment, dict[str, Verdict]]:
    """What `Pipeline.predict` gives, and each other classifier's verdict by its name."""
    own, *others = pipeline.compare(file, _names(pipeline, classifier), **given).values()
    return own, _verdicts(others)


def lesion_opinions(
    pipeline: Pipeline, files: Sequence[bytes], classifier: str | None = None, **given: Any
) -> tuple[LesionAssessment, dict[str, Verdict]]:
    """What `Pipeline.predict_lesion` gives, and each other classifier's verdict by its name."""
    names, bundle = _names(pipeline, classifier), pipeline.bundle
    compared: dict[Any, dict[str, Assessment] | ImageError] = {}

    def view(name: str, file: Any) -> Assessment:
        if file not in compared:
            try:
                compared[file] = pipeline.compare(file, names, **given)
            except ImageError as error:
                compared[file] = ImageError(error.code, error.message)  # its frames hold the pixels
        if isinstance(found := compared[file], ImageError):
            raise ImageError(found.code, found.message)
        return found[name]

    if names[0] not in bundle.manifest.classifiers:
        view(names[0], files[0])  # raises the pipeline's own refusal of the name
    own, *others = (
        combine_views(
            files,
            partial(view, name),
            Rater(bundle.manifest, bundle.info(name)),
            pipeline.runner.threads,
        )
        for name in names
    )
    return own, _verdicts(others)


def _names(pipeline: Pipeline, classifier: str | None) -> list[str]:
    """Every classifier, with the one that answers first."""
    first = classifier or pipeline.model.name
    return list(dict.fromkeys([first, *pipeline.bundle.manifest.classifiers]))


def _verdicts(ratings: Sequence[Rating]) -> dict[str, Verdict]:
    return {rating.model.name: Verdict(**Verdict.fields_of(rating)) for rating in ratings}
