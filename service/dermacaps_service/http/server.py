"""The API as a process: its log, its socket and its end."""

import logging
import signal
import sys
from contextlib import suppress

import uvicorn

from dermacaps import Pipeline
from dermacaps.errors import DermacapsError
from dermacaps.runtime.sessions import quiet_libraries
from dermacaps_service.http.app import create_app
from dermacaps_service.queue.jobs import silence_libraries
from dermacaps_service.settings import Settings

logger = logging.getLogger("dermacaps")

_GRACE_SECONDS = 60  # for the requests under way, after SIGTERM
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's usual 60, so that the proxy hangs up first


class _Server(uvicorn.Server):
    """Ends after a fault of the device. That spoils CUDA for the rest of the process's life."""

    async def on_tick(self, counter: int) -> bool:
        return self.config.app.state.assessor.faulty or await super().on_tick(counter)  # type: ignore[union-attr]


def run(pipeline: Pipeline, settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or Ctrl-C. The socket opens only after the model has answered."""
    _log_only_our_own()
    quiet_libraries()
    app = create_app(pipeline, settings)
    model = pipeline.model
    logger.info("Classifier %s, version %s, device %s", model.name, model.version, pipeline.device)
    # uvicorn raises the signal again when it has finished, which would be a failing exit status.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    config = uvicorn.Config(
        app,
        host=host,
        port=port,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        with suppress(KeyboardInterrupt):
            _Server(config).run()
    except SystemExit as stop:
        if stop.code:
            raise DermacapsError(
                f"Cannot listen on {host}:{port}. Choose another --port or --host."
            ) from None
    if app.state.assessor.faulty:
        raise DermacapsError("The model has failed, as the log says. Start the service again.")


def _log_only_our_own() -> None:
    silence_libraries()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    for name in ("dermacaps", "uvicorn.error"):
        logging.getLogger(name).addHandler(handler)
        logging.getLogger(name).setLevel(logging.INFO)
