"""The clinician's page and the API's documentation. Neither loads anything from another host."""

import copy
import mimetypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles

from dermacaps_service.answers.examples import EXAMPLE_NOTE

_WEB = Path(__file__).parents[1] / "web"
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

# FastAPI's own page starts Swagger UI with an inline script, which the security policy forbids.
_DOCS = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>dermacaps API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="docs"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_START = 'SwaggerUIBundle({url: "openapi.json", dom_id: "#docs", validatorUrl: null});'


def add_pages(app: FastAPI) -> None:
    """Serve the page at `/`, its files at `/static`, and the API's documentation at `/docs`."""
    # Windows takes these from its registry, and a browser runs no module of another type.
    for suffix, kind in _TYPES.items():
        mimetypes.add_type(kind, suffix)
    web = StaticFiles(directory=_WEB, check_dir=False)

    async def page(request: Request) -> Response:
        return await web.get_response("index.html", request.scope)

    async def docs(_: Request) -> Response:
        return HTMLResponse(_DOCS)

    async def start(_: Request) -> Response:
        return Response(_START, media_type="text/javascript")

    for path, endpoint in {"/": page, "/docs": docs, "/docs/start.js": start}.items():
        app.add_route(path, endpoint, include_in_schema=False)
    app.mount("/static", web)
    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))


def add_schema(app: FastAPI, examples: Callable[[], dict[str, Any]]) -> None:
    """Serve `/openapi.json`. `examples` gives an answer for each path, at the first request.

    They are added to the finished schema, as FastAPI would drop their null fields.
    """

    @cache
    def illustrated() -> dict[str, Any]:
        schema = copy.deepcopy(app.openapi())
        for path, example in examples().items():
            for operation in schema["paths"][path].values():
                success = operation["responses"]["200"]
                success["content"]["application/json"]["example"] = example
                if "requestBody" in operation:
                    success["description"] = EXAMPLE_NOTE
        return schema

    def respond(request: Request) -> Response:  # not async, so that it runs off the event loop
        prefix = request.scope.get("root_path", "").rstrip("/")
        return JSONResponse(illustrated() | ({"servers": [{"url": prefix}]} if prefix else {}))

    app.add_route("/openapi.json", respond, include_in_schema=False)
