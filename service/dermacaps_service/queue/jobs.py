"""One request's work, in a form that can be sent to another process."""

import logging
import uuid
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from pydantic import BaseModel

from dermacaps import Pipeline
from dermacaps.bundle import Risk
from dermacaps.dicom import writer
from dermacaps.formats.decode import decode
from dermacaps.pipeline import load_pipeline
from dermacaps.stages.framing import least_side
from dermacaps_service.answers.explain import close_up
from dermacaps_service.answers.lesions import FollowUpAnswer, LesionAnswer
from dermacaps_service.answers.opinions import image_opinions, lesion_opinions
from dermacaps_service.answers.schema import Prediction


class Kind(Enum):
    """What a request asks for."""

    IMAGE = auto()
    DICOM = auto()
    LESION = auto()
    VISITS = auto()
    PICTURE = auto()


class Answer(NamedTuple):
    body: bytes
    media_type: str
    risk: Risk | None
    seconds: dict[str, float]  # by stage, of a single image


@dataclass(frozen=True)
class Job:
    files: list[bytes]
    kind: Kind = Kind.IMAGE
    options: dict[str, Any] = field(default_factory=dict)  # of the pipeline's method
    explain: bool = False
    opinions: bool = False  # add what the other classifiers say

    def __call__(self, pipeline: Pipeline) -> Answer:
        if self.kind is Kind.LESION:
            return self._lesion(pipeline)
        if self.kind is Kind.VISITS:
            visits = pipeline.follow_up(self.files[0], self.files[1], **self.options)
            return Answer(
                *_json(FollowUpAnswer.of(visits, explained=self.explain)), visits.after.risk, {}
            )
        if self.kind is Kind.PICTURE:
            box = self.options["box"]
            decoded = decode(self.files[0], least_side(pipeline.bundle.manifest.preprocessing, box))
            return Answer(close_up(decoded, box), "image/jpeg", None, {})
        return self._image(pipeline)

    def _image(self, pipeline: Pipeline) -> Answer:
        if self.opinions:
            assessment, others = image_opinions(pipeline, self.files[0], **self.options)
        else:
            assessment, others = pipeline.predict(self.files[0], **self.options), None
        assessed = perf_counter()
        if self.kind is Kind.DICOM:
            encoded = _related(writer()(self.files[0], assessment).values())
        else:
            answer = Prediction.of(assessment, explained=self.explain)
            answer.opinions = others
            encoded = _json(answer)
        seconds = assessment.seconds | {"encode": perf_counter() - assessed}
        return Answer(*encoded, assessment.risk, seconds)

    def _lesion(self, pipeline: Pipeline) -> Answer:
        if self.opinions:
            lesion, others = lesion_opinions(pipeline, self.files, **self.options)
        else:
            lesion, others = pipeline.predict_lesion(self.files, **self.options), None
        answer = LesionAnswer.of(lesion, explained=self.explain)
        answer.opinions = others
        return Answer(*_json(answer), lesion.risk, {})


def _json(answer: BaseModel) -> tuple[bytes, str]:
    return answer.model_dump_json().encode(), "application/json"


def _related(files: Iterable[bytes]) -> tuple[bytes, str]:
    """DICOM files as the body of a STOW-RS request (DICOM PS3.18, section 8.6.1.2)."""
    boundary = uuid.uuid4().hex
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
    body = b"".join(opening + file + b"\r\n" for file in files) + f"--{boundary}--\r\n".encode()
    return body, f'multipart/related; type="application/dicom"; boundary={boundary}'


def silence_libraries() -> None:
    """Decoders and parsers quote a file's metadata in their warnings and their logs."""
    warnings.simplefilter("ignore")
    logging.getLogger().addHandler(logging.NullHandler())


def load_in_worker(bundle: Path, classifier: str, device: Any) -> Pipeline:
    """A worker process's pipeline, with its libraries kept from logging."""
    silence_libraries()
    return load_pipeline(bundle, classifier, True, device)
