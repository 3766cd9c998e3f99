"""Errors as HTTP responses."""

from enum import StrEnum

from starlette.responses import Response

from dermacaps.errors import ErrorCode, ImageError
from dermacaps.formats.picture import MIN_SIDE, too_many_pixels, truncated
from dermacaps_service.answers.codes import ServiceCode
from dermacaps_service.answers.schema import Error, Failure
from dermacaps_service.queue.workers import busy

STATUS: dict[StrEnum, int] = {
    ErrorCode.NO_IMAGE: 400,
    ErrorCode.UNREADABLE_IMAGE: 400,
    ErrorCode.BAD_REQUEST: 400,
    ServiceCode.UNAUTHORIZED: 401,
    ErrorCode.TOO_LARGE: 413,
    ErrorCode.TOO_SMALL: 422,
    ErrorCode.NOT_DERMOSCOPY: 422,
    ErrorCode.POOR_QUALITY: 422,
    ErrorCode.NO_LESION: 422,
    ErrorCode.NOT_ALIGNED: 422,
    ServiceCode.BUSY: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
# One error of each status, for `/docs`. A test provokes each, and compares.
_EXAMPLES: dict[StrEnum, str] = {
    ErrorCode.UNREADABLE_IMAGE: truncated().message,
    ServiceCode.UNAUTHORIZED: "This service needs its API key. Send it as "
    "`Authorization: Bearer KEY` or as `X-API-Key: KEY`.",
    ErrorCode.TOO_LARGE: too_many_pixels("9000×9000 pixels").message,
    ErrorCode.TOO_SMALL: f"The image is 60×45 pixels, and each side needs {MIN_SIDE} or more. "
    "Use the original, not a thumbnail.",
    ServiceCode.BUSY: busy().message,
}


def bad_request(message: str) -> ImageError:
    """The error for a request that is malformed."""
    return ImageError(ErrorCode.BAD_REQUEST, message)


def refusal(error: ImageError, status: int | None = None) -> Response:
    """An error's response, by default with the status of its code."""
    return _response(Failure.of(error), status or STATUS[error.code])


def internal_error() -> Response:
    """The response to a bug. It says nothing of the cause, which may quote a file's metadata."""
    message = "The service failed on this request. Give its operator the X-Request-ID header."
    return _response(Failure(error=Error(code=ServiceCode.INTERNAL_ERROR, message=message)), 500)


def documented(*codes: StrEnum) -> dict[int | str, dict]:
    """The OpenAPI responses of an operation that may answer with these codes."""
    return {
        status: {
            "model": Failure,
            "description": ", ".join(f"`{code}`" for code in codes if STATUS[code] == status),
            "content": {"application/json": {"example": _example(status)}},
        }
        for status in sorted({STATUS[code] for code in codes})
    }


def _example(status: int) -> dict:
    code, message = next(entry for entry in _EXAMPLES.items() if STATUS[entry[0]] == status)
    return Failure.of(ImageError(code, message)).model_dump(mode="json")


def _response(failure: Failure, status: int) -> Response:
    return Response(failure.model_dump_json(), status, _HEADERS.get(status), "application/json")
