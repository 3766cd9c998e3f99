"""The HTTP API."""

from typing import Literal

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import PlainTextResponse

from dermacaps import Pipeline
from dermacaps.errors import ImageError
from dermacaps.runtime.sessions import usable_cores
from dermacaps_service.answers.codes import ServiceCode
from dermacaps_service.answers.examples import examples
from dermacaps_service.http.envelope import Envelope
from dermacaps_service.http.failures import bad_request, documented, refusal
from dermacaps_service.http.info import Info
from dermacaps_service.http.pages import add_pages, add_schema
from dermacaps_service.http.routes import CLIENT_LEFT, QUERIES, Question, assessing_routes
from dermacaps_service.http.uploads import Uploads
from dermacaps_service.queue.assessor import Assessor
from dermacaps_service.queue.metrics import Metrics
from dermacaps_service.queue.workers import Workers
from dermacaps_service.settings import Settings


class Health(BaseModel):
    status: Literal["ok"]


def create_app(pipeline: Pipeline, settings: Settings) -> FastAPI:
    """The API and the page over one pipeline. It makes a first prediction in each worker."""
    memory, metrics, info = settings.memory * 2**20, Metrics(), Info.of(pipeline)
    uploads = Uploads(
        memory // 3, settings.upload_seconds, settings.stall_seconds, Question.model_fields
    )
    workers = Workers(settings.workers or usable_cores(), settings.queue, memory - memory // 3)
    assessor = Assessor(pipeline, workers, metrics, settings.processes)
    metrics.queue_depth.set_function(lambda: workers.depth)
    metrics.upload_bytes.set_function(lambda: uploads.held)
    keyed: dict = {"security": [{"key": []}]} if settings.api_key else {}

    app = FastAPI(
        title="dermacaps",
        version=info.version,
        description=info.intended_use,
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    app.state.assessor = assessor
    app.include_router(assessing_routes(assessor, uploads, keyed))

    @app.get("/health", responses=documented(ServiceCode.BUSY))
    async def health() -> Health:
        """Passes once the model has answered, and fails after a device fault."""
        assessor.check_health()
        return Health(status="ok")

    needs_key: dict = {"responses": documented(ServiceCode.UNAUTHORIZED), "openapi_extra": keyed}

    @app.get("/info", name="info", **needs_key)
    async def describe() -> Info:
        """Licences, intended use, limits, labels, and each classifier's measured results."""
        return info

    @app.get("/metrics", name="metrics", response_class=PlainTextResponse, **needs_key)
    async def measure() -> Response:
        """Prometheus metrics."""
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    _answer_errors(app, metrics)
    add_pages(app)
    add_schema(app, lambda: examples(pipeline) | {"/info": info.model_dump(mode="json")})
    app.add_middleware(Envelope, settings.api_key, metrics, settings.stall_seconds)
    if keyed:
        app.openapi()["components"]["securitySchemes"] = {
            "key": {"type": "http", "scheme": "bearer"}
        }
    return app


def _answer_errors(app: FastAPI, metrics: Metrics) -> None:
    @app.exception_handler(ImageError)
    async def refuse(_: Request, error: ImageError) -> Response:
        # Its frames hold the upload in a cycle, which would last until the next full collection.
        error.__traceback__ = error.__cause__ = error.__context__ = None
        metrics.refusals.labels(error.code).inc()
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        query = QUERIES[request.scope["route"].path]
        unknown = f"There is no such parameter. Choose from {', '.join(query.model_fields)}"
        messages = {"extra_forbidden": unknown}
        faults = (f"`{e['loc'][-1]}`: {messages.get(e['type'], e['msg'])}." for e in error.errors())
        return await refuse(request, bad_request(" ".join(faults)))

    @app.exception_handler(HTTPException)
    async def misdirected(_: Request, error: HTTPException) -> Response:
        message = f"{error.detail}. Send images to POST /predict; /docs lists the rest."
        response = refusal(bad_request(message), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(ClientDisconnect)
    async def left(_: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=CLIENT_LEFT)
