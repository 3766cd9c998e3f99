"""Pipelines in child processes, which the GIL does not hold back and whose crashes end no job."""

from __future__ import annotations

import multiprocessing
import signal
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from queue import PriorityQueue
from typing import TYPE_CHECKING, Any, TypeVar

from dermacaps.errors import BundleError, DermacapsError
from dermacaps.geometry.arrays import Image
from dermacaps.runtime.extraction import Outputs, Runner

if TYPE_CHECKING:
    from dermacaps.pipeline import Pipeline

T = TypeVar("T")

_ATTEMPTS = 2
_PATIENCE = 600  # seconds; a worker that is silent for longer has hung


class Crash(Exception):
    """Work that killed or hung its process twice, or raised what no user can mend."""


@dataclass(frozen=True)
class Loader:
    """How each process gets its pipeline."""

    load: Callable[..., Pipeline]  # is given `device`; must be picklable
    version: str  # of the model that `load` must give
    device: str


class Processes:
    """`count` workers, each started when it is first needed.

    With a `shared` runner they send their crops to it, so that a GPU holds one model and gets
    batches. With an `own` pipeline, the first worker is the calling thread.
    """

    def __init__(
        self,
        loader: Loader,
        count: int,
        shared: Runner | None = None,
        own: Pipeline | None = None,
    ) -> None:
        self._workers, self._own = [_Worker(loader, shared) for _ in range(count)], own
        self._idle: PriorityQueue[int] = PriorityQueue()
        for number in range(count):
            self._idle.put(number)

    def run(self, work: Callable[[Pipeline], T]) -> T:
        """`work(pipeline)` in the first idle worker. It blocks: call it from several threads."""
        number = self._idle.get()
        try:
            if self._own and number == 0:
                return work(self._own)
            with self._own.runner.expecting() if self._own else nullcontext():
                return self._workers[number].run(work)
        finally:
            self._idle.put(number)

    def pids(self) -> dict[int, int]:
        """The process id of each worker that has a process now, by its number."""
        return {number: pid for number, worker in enumerate(self._workers) if (pid := worker.pid)}

    def close(self) -> None:
        """Stop every worker."""
        for worker in self._workers:
            worker.stop()


class _Worker:
    """One process, which holds one piece of work at a time, so that a death names its cause."""

    def __init__(self, loader: Loader, shared: Runner | None) -> None:
        self._loader, self._shared = loader, shared
        self._process: Any = None

    @property
    def pid(self) -> int | None:
        return getattr(self._process, "pid", None)

    def run(self, work: Callable[[Pipeline], T]) -> T:
        for _ in range(_ATTEMPTS):
            if self._process is None:
                self._start()
            with suppress(EOFError, OSError):
                self._pipe.send(work)
                return self._result()
            self.stop()
        raise Crash("its process died twice")

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None

    def _start(self) -> None:
        # Not forked: a copy of a process that has threads or a CUDA context can deadlock.
        context = multiprocessing.get_context("spawn")
        for _ in range(_ATTEMPTS + 1):
            self._pipe, theirs = context.Pipe()
            arguments = self._loader, self._shared is not None, theirs
            self._process = context.Process(target=_serve, args=arguments, daemon=True)
            self._process.start()
            theirs.close()
            try:
                return self._result()
            except (EOFError, OSError):
                self.stop()
            except Exception:
                self.stop()
                raise
        raise DermacapsError("Workers keep dying as they load the model. Try fewer --workers.")

    def _result(self) -> Any:
        while self._pipe.poll(_PATIENCE):
            kind, content = self._pipe.recv()
            if kind == "result":
                return content
            if kind == "error":
                raise content
            assert self._shared
            try:
                self._pipe.send(self._shared(*content))
            except DermacapsError:
                self.stop()  # it waits for outputs that will not come
                raise
        raise TimeoutError


class _Parents(Runner):
    """The parent process's runner, as a child sees it."""

    def __init__(self, pipe: Connection, device: str) -> None:
        self._pipe, self.device = pipe, device

    def __call__(self, extractor: str, crop: Image) -> Outputs:
        self._pipe.send(("crop", (extractor, crop)))
        return self._pipe.recv()


def _serve(loader: Loader, shared: bool, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        try:
            device = _Parents(pipe, loader.device) if shared else loader.device
            pipeline = loader.load(device=device)
            if pipeline.model.version != loader.version:
                raise BundleError(
                    f"A worker loaded version {pipeline.model.version} of the model, not "
                    f"{loader.version}. Give every node the same bundle, and leave it unchanged."
                )
        except DermacapsError as error:
            return pipe.send(("error", error))
        pipe.send(("result", None))
        while True:
            pipe.send(_outcome(pipe.recv(), pipeline))


def _outcome(work: Callable[[Pipeline], Any], pipeline: Pipeline) -> tuple[str, Any]:
    try:
        return "result", work(pipeline)
    except DermacapsError as error:
        return "error", error
    except Exception as error:
        # Without the message, which may quote a file's metadata.
        stack = "".join(traceback.format_tb(error.__traceback__))
        return "error", Crash(f"{type(error).__name__}\n{stack}")
