"""What every request passes through: its id, the key, security headers, the log and metrics."""

import asyncio
import logging
import re
import traceback
import uuid
from contextlib import suppress
from time import perf_counter

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dermacaps_service.answers.codes import ServiceCode
from dermacaps_service.http.access import denial
from dermacaps_service.http.failures import internal_error
from dermacaps_service.queue.metrics import Metrics

logger = logging.getLogger("dermacaps")

_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
        b"form-action 'self'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
]
_ROUTES = (
    "/",
    "/predict",
    "/predict/dicom",
    "/picture",
    "/lesion",
    "/follow-up",
    "/health",
    "/info",
    "/metrics",
    "/openapi.json",
    "/docs",
    "/static",
)
_REQUEST_ID = re.compile(
    r"[A-Za-z0-9][A-Za-z0-9._:-]{0,127}"
)  # a caller's, which goes into the log
_POLLED = ("/health", "/metrics", "/static")  # logged only when they fail


class Envelope:
    def __init__(self, app: ASGIApp, api_key: str | None, metrics: Metrics, linger: float) -> None:
        self._app, self._key, self._metrics, self._linger = app, api_key, metrics, linger

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, route, headers = perf_counter(), _route(scope), Headers(scope=scope)
        exchange = _Exchange(
            headers, receive, send, "no-cache" if route == "/static" else "no-store"
        )
        denied = denial(self._key, route, headers) if self._key else None
        if denied:
            self._metrics.refusals.labels(ServiceCode.UNAUTHORIZED).inc()
        try:
            await (denied or self._app)(scope, exchange.receive, exchange.send)
        except Exception as error:
            # Without the message, which may quote the upload.
            stack = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s failed with %s\n%s", exchange.id, type(error).__name__, stack)
            if exchange.status:
                return None
            await internal_error()(scope, exchange.receive, exchange.send)

        seconds = perf_counter() - started
        self._metrics.requests.labels(route, exchange.status).inc()
        self._metrics.request_seconds.labels(route).observe(seconds)
        if route not in _POLLED or exchange.status >= 400:
            logger.info("%s %s %d %.0f ms", exchange.id, route, exchange.status, seconds * 1000)
        return await exchange.finish(self._linger)


def _route(scope: Scope) -> str:
    """A name from a fixed set. A path or a query as sent might hold a patient's name."""
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    if path.startswith(("/static/", "/docs/")):
        path = path[: path.index("/", 1)]
    return path if path in _ROUTES else "other"


class _Exchange:
    """One request and its response."""

    def __init__(self, headers: Headers, receive: Receive, send: Send, caching: str) -> None:
        given = headers.get("x-request-id", "")
        self.id = given if _REQUEST_ID.fullmatch(given) else uuid.uuid4().hex
        self.status = 0
        self._receive, self._send, self._caching = receive, send, caching
        self._unread = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

    async def receive(self) -> Message:
        message = await self._receive()
        self._unread = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = MutableHeaders(scope=message)
            headers.raw.extend(_HEADERS)
            headers.append("x-request-id", self.id)
            headers.append("cache-control", self._caching)
            if self._unread:
                headers.append("connection", "close")
        elif self._unread:
            message["more_body"] = True  # `finish` ends it
        await self._send(message)

    async def finish(self, linger: float) -> None:
        """After an early answer, discard the rest of the upload for a while, then hang up.

        Most clients read nothing until they have sent everything. Hanging up at once would show
        them a broken connection in place of the answer.
        """
        if self._unread:
            with suppress(TimeoutError):
                async with asyncio.timeout(linger):
                    while self._unread:
                        await self.receive()
            await self._send({"type": "http.response.body"})
