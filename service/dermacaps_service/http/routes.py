"""The routes that assess images. They share one queue, and its limits of memory and time."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from dermacaps.lesion.context import SITES, Context
from dermacaps.lesion.rating import MOST_VIEWS
from dermacaps_service.answers.codes import REFUSALS
from dermacaps_service.answers.lesions import FollowUpAnswer, LesionAnswer
from dermacaps_service.answers.schema import Prediction, parse_box
from dermacaps_service.http.failures import documented
from dermacaps_service.http.uploads import Uploads
from dermacaps_service.queue.assessor import Assessor
from dermacaps_service.queue.jobs import Job, Kind

CLIENT_LEFT = 499  # nginx's status; only the log and the metrics see it
_BINARY = {"type": "string", "format": "binary"}
_BOX = "`left,top,right,bottom` in the upright image's pixels."


class Strict(BaseModel):
    """A query that takes no other parameter. Ignoring a misspelt `box` would be unsafe."""

    model_config = ConfigDict(extra="forbid")


class Options(Strict):
    """The query of `/follow-up`."""

    classifier: str | None = Field(None, description="One of those in `/info`.")
    force: bool = Field(
        False, description="Answer, with no risk band, what the model would refuse."
    )
    explain: bool = Field(False, description="Add each stage's picture.")
    age: float | None = Field(None, description="The patient's, in years.")
    sex: str | None = Field(None, description="`female`, `male` or `other`. No model reads it yet.")
    site: str | None = Field(
        None, description=f"Of the body: {', '.join(SITES)}, or a part of one."
    )
    mm_per_pixel: float | None = Field(None, description="The scale, which gives a `size`.")


class LesionQuestion(Options):
    """The query of `/lesion`."""

    opinions: bool = Field(False, description="Add what each of the other classifiers says.")


class DicomQuestion(Options):
    """The query of `/predict/dicom`."""

    box: str | None = Field(None, description=f"Which lesion: {_BOX}")


class Question(DicomQuestion, LesionQuestion):
    """The query of `/predict`."""


class Part(Strict):
    """The query of `/picture`."""

    box: str = Field(description=f"Which part: {_BOX}")


QUERIES: dict[str, type[Strict]] = {
    "/predict": Question,
    "/predict/dicom": DicomQuestion,
    "/lesion": LesionQuestion,
    "/follow-up": Options,
    "/picture": Part,
}


def assessing_routes(assessor: Assessor, uploads: Uploads, security: dict[str, Any]) -> APIRouter:
    """`security` is what each operation's schema says of the API key."""
    router = APIRouter()

    def route(path: str, raw: bool, fields: dict[str, Any], **more: Any) -> Any:
        form = {"type": "object", "properties": fields, "required": list(fields)}
        content: dict[str, Any] = {"multipart/form-data": {"schema": form}}
        content |= {"application/octet-stream": {"schema": _BINARY}} if raw else {}
        body = {"requestBody": {"required": True, "content": content}}
        responses = documented(*REFUSALS) | more.pop("responses", {})
        return router.post(path, responses=responses, openapi_extra=body | security, **more)

    async def answer(request: Request, kind: Kind, query: Strict, **fields: int) -> Response:
        options = query.model_dump(exclude_none=True)
        extras = {name: options.pop(name, False) for name in ("explain", "opinions")}
        Context.given(*map(options.get, ("age", "sex", "site")))  # refuses them before the upload
        if box := options.pop("box", None):
            options["box"] = parse_box(box)
        assessor.check_ready()
        async with uploads.receive(request, fields) as files:
            abandoned = asyncio.ensure_future(request.receive())  # all that is left is a disconnect
            try:
                found = await assessor.answer(Job(files, kind, options, **extras), abandoned)
            finally:
                abandoned.cancel()
        if found is None:
            return Response(status_code=CLIENT_LEFT)
        return Response(found.body, media_type=found.media_type)

    @route("/predict", True, {"file": _BINARY}, response_model=Prediction)
    async def predict(request: Request, query: Annotated[Question, Query()]) -> Response:
        """Assess one dermoscopy image, sent as the multipart field `file` or as the raw body."""
        return await answer(request, Kind.IMAGE, query, file=1)

    related = {200: {"content": {"multipart/related": {"schema": _BINARY}}}}

    @route("/predict/dicom", True, {"file": _BINARY}, response_class=Response, responses=related)
    async def predict_dicom(request: Request, query: Annotated[DicomQuestion, Query()]) -> Response:
        """Assess a DICOM image. The answer is a Segmentation and a report, in STOW-RS form."""
        return await answer(request, Kind.DICOM, query, file=1)

    views = {"type": "array", "items": _BINARY, "minItems": 1, "maxItems": MOST_VIEWS}

    @route("/lesion", False, {"file": views}, response_model=LesionAnswer)
    async def lesion(request: Request, query: Annotated[LesionQuestion, Query()]) -> Response:
        """Assess one lesion from up to eight views, each sent as a field `file`."""
        return await answer(request, Kind.LESION, query, file=MOST_VIEWS)

    @route(
        "/follow-up", False, {"before": _BINARY, "after": _BINARY}, response_model=FollowUpAnswer
    )
    async def follow_up(request: Request, query: Annotated[Options, Query()]) -> Response:
        """Align two visits' pictures of a lesion, and measure how it differs."""
        return await answer(request, Kind.VISITS, query, before=1, after=1)

    jpeg = {200: {"content": {"image/jpeg": {"schema": _BINARY}}}}

    @route("/picture", True, {"file": _BINARY}, response_class=Response, responses=jpeg)
    async def picture(request: Request, query: Annotated[Part, Query()]) -> Response:
        """A part of an image as an upright sRGB JPEG, for a viewer that cannot read the file."""
        return await answer(request, Kind.PICTURE, query, file=1)

    return router
