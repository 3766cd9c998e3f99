"""`dermacaps serve`."""

import os
from typing import Annotated, Any

import typer

from dermacaps_service.commands.options import BundleOption, ClassifierOption, DeviceOption
from dermacaps_service.settings import Settings


def _option(name: str, description: str, **more: Any) -> Any:
    variable = f"DERMACAPS_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", envvar=variable, help=description, **more)


def serve(
    host: Annotated[str, _option("host", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, _option("port", "0 takes a free one.", min=0, max=65535)] = 8000,
    bundle: BundleOption = None,
    classifier: ClassifierOption = None,
    device: DeviceOption = "auto",
    workers: Annotated[
        int | None, _option("workers", "Images assessed at once.", min=1, show_default="the cores")
    ] = Settings.workers,
    threads: Annotated[int, _option("threads", "Cores that one image may use.", min=1)] = 1,
    queue: Annotated[
        int, _option("queue", "Images waiting or being assessed; more get 503.", min=1)
    ] = Settings.queue,
    memory: Annotated[
        int, _option("memory", "MiB for uploads and decoded pixels.", min=1)
    ] = Settings.memory,
    upload_seconds: Annotated[
        float, _option("upload-seconds", "The longest that an upload may take.", min=1)
    ] = Settings.upload_seconds,
) -> None:
    """Serve the HTTP API and the clinician's page. Set DERMACAPS_API_KEY to require a key."""
    from dermacaps import Pipeline
    from dermacaps_service.server import run

    settings = Settings(
        api_key=os.environ.get("DERMACAPS_API_KEY", "").strip() or None,
        workers=workers,
        queue=queue,
        memory=memory,
        upload_seconds=upload_seconds,
    )
    run(Pipeline.load(bundle, classifier, device, threads=threads), settings, host, port)
