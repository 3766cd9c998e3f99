"""What every report shares: its templates, and its plots as files and inside the page."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from dermacaps.batch.run import replacing
from dermacaps.datasets.labels import FULL_NAMES
from dermacaps.evaluation import formatting

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(template: str, **values: Any) -> str:
    """One of the files in `templates/`, in which any text stays text."""
    return legible(_environment().get_template(template).render(values))


def write_page(path: Path, template: str, plots: Mapping[str, str], **values: Any) -> None:
    """Write a page that needs no other file, and beside it each of its plots as `NAME.svg`."""
    urls = {name: data_url("image/svg+xml", svg.encode()) for name, svg in plots.items()}
    texts = {path.with_name(f"{name}.svg"): svg for name, svg in plots.items()}
    for target, text in (texts | {path: render(template, plots=urls, **values)}).items():
        with replacing(target) as file:
            file.write(text)


def data_url(kind: str, content: bytes) -> str:
    """A file of this media type, as an address that holds it."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def legible(text: str) -> str:
    """Text without the control codes and stray bytes that would make an SVG file invalid."""
    return _NOT_XML.sub("\ufffd", text)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dermacaps.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        titles=formatting.TITLES, point_columns=formatting.POINT_COLUMNS, full_names=FULL_NAMES
    )
    environment.filters.update(
        figure=formatting.with_interval,
        percent=formatting.percent,
        point_cells=formatting.point_cells,
        counted=formatting.counted,
        count="{:,}".format,
    )
    return environment
