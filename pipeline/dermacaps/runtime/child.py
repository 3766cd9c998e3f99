"""What runs in a worker process: it loads a pipeline, and does the work that its pipe brings."""

from __future__ import annotations

import gc
import os
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from dermacaps.errors import BundleError, DermacapsError
from dermacaps.geometry.arrays import Image
from dermacaps.runtime.extraction import Outputs, Runner

if TYPE_CHECKING:
    from dermacaps.pipeline import Pipeline


class Crash(Exception):
    """Work that killed or hung its process twice, or raised what no user can mend."""


@dataclass(frozen=True)
class Loader:
    """How each process gets its pipeline."""

    load: Callable[..., Pipeline]  # is given `device`; must be picklable, and start no thread
    version: str  # of the model that `load` must give
    device: str


class _Parents(Runner):
    """The parent process's runner, as a child sees it."""

    pipe: Connection

    def __init__(self, device: str) -> None:
        self.device = device

    def __call__(self, extractor: str, crop: Image) -> Outputs:
        self.pipe.send(("crop", (extractor, crop)))
        return self.pipe.recv()


def serve(loader: Loader, shared: bool, pipes: Sequence[Connection]) -> None:
    """Load once, and become one process for each pipe. Each first sends its process id.

    With `shared`, crops go to the parent's runner.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    parents = _Parents(loader.device)
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        try:
            pipeline = loader.load(device=parents if shared else loader.device)
            if pipeline.model.version != loader.version:
                raise BundleError(
                    f"A worker loaded version {pipeline.model.version} of the model, not "
                    f"{loader.version}. Give every node the same bundle, and leave it unchanged."
                )
        except DermacapsError as error:
            return pipes[0].send(("error", error))
        pipe = parents.pipe = _fork(pipes)
        pipe.send(("result", os.getpid()))
        while True:
            pipe.send(_outcome(pipe.recv(), pipeline))


def _fork(pipes: Sequence[Connection]) -> Connection:
    """Each process's own pipe. The copies share the weights and the libraries with the first."""
    gc.freeze()  # or a collection would write to every object's page, and so copy it
    own = next((pipe for pipe in pipes[1:] if os.fork() == 0), pipes[0])
    for pipe in pipes:
        if pipe is not own:
            pipe.close()  # so that the parent sees at once if its process dies
    return own


def _outcome(work: Callable[[Pipeline], Any], pipeline: Pipeline) -> tuple[str, Any]:
    try:
        return "result", work(pipeline)
    except DermacapsError as error:
        return "error", error
    except Exception as error:
        # Without the message, which may quote a file's metadata.
        stack = "".join(traceback.format_tb(error.__traceback__))
        return "error", Crash(f"{type(error).__name__}\n{stack}")
