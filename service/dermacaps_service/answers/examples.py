"""The examples of the API's reference: the loaded model's own answers for a drawn lesion."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import BaseModel

from dermacaps import Pipeline, synthetic
from dermacaps.bundle import Bundle
from dermacaps.errors import ImageError
from dermacaps.pipeline import Given
from dermacaps_service.answers.lesions import FollowUpAnswer, LesionAnswer
from dermacaps_service.answers.schema import Prediction

EXAMPLE_NOTE = (
    "The example is this model's answer for a drawn lesion, with an age, a site and a scale, and "
    "without the check that it is dermoscopy. Its pictures and contours are cut short."
)
_GIVEN = Given(age=67, site="back", mm_per_pixel=0.02)
_SHORTENED = {"png_base64": 40, "aligned": 60, "contour": 3}  # characters or points that are kept


def examples(pipeline: Pipeline) -> dict[str, Any]:
    """An answer's JSON for each route that assesses images, by its path."""
    bundle = pipeline.bundle
    unchecked = Bundle(bundle.folder, bundle.manifest.model_copy(update={"scope": None}))
    model = Pipeline(unchecked, pipeline.model.name, pipeline.runner, guided=True)
    scene = synthetic.lesion(0, 660, 495)[0]
    first, second = (np.ascontiguousarray(part) for part in (scene[:450, :600], scene[45:, 60:]))
    answers: dict[str, BaseModel] = {
        "/predict": Prediction.of(model.predict(first, **_GIVEN)),
        "/lesion": LesionAnswer.of(model.predict_lesion([first, second], **_GIVEN)),
    }
    with suppress(ImageError):  # whether they align depends on the model's borders
        answers["/follow-up"] = FollowUpAnswer.of(model.follow_up(first, second, **_GIVEN))
    return {path: _shortened(answer.model_dump(mode="json")) for path, answer in answers.items()}


def _shortened(value: Any) -> Any:
    if isinstance(value, list):
        return [_shortened(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    return {
        name: entry[: _SHORTENED[name]] if name in _SHORTENED else _shortened(entry)
        for name, entry in value.items()
    }
