"""Pipelines in child processes, which the GIL does not hold back and whose crashes end no job."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import PriorityQueue
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

from dermacaps.errors import DermacapsError
from dermacaps.runtime.child import Crash, Loader, serve
from dermacaps.runtime.extraction import Runner

if TYPE_CHECKING:
    from dermacaps.pipeline import Pipeline

T = TypeVar("T")

_ATTEMPTS = 2
_PATIENCE = 600  # seconds; a worker that is silent for longer has hung


class Processes:
    """`count` workers, which start when they are first needed.

    On Linux they start as forks of one process, and so share its memory. Elsewhere, and in place
    of one that has died, each loads its own pipeline.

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
        # Windows cannot fork, and macOS's system libraries do not survive it.
        self._unstarted = self._workers[bool(own) :] if sys.platform == "linux" else []
        self._starting = Lock()
        weakref.finalize(self, _stop, self._workers)

    def run(self, work: Callable[[Pipeline], T]) -> T:
        """`work(pipeline)` in the first idle worker. It blocks: call it from several threads."""
        number = self._idle.get()
        try:
            if self._own and number == 0:
                return work(self._own)
            with self._starting:
                if family := self._unstarted:
                    self._unstarted = []
                    _start(family)
            with self._own.runner.expecting() if self._own else nullcontext():
                return self._workers[number].run(work)
        finally:
            self._idle.put(number)

    def pids(self) -> dict[int, int]:
        """The process id of each worker that has a process now, by its number."""
        return {number: pid for number, worker in enumerate(self._workers) if (pid := worker.pid)}

    def close(self) -> None:
        """Stop every worker."""
        _stop(self._workers)


class _Worker:
    """One process, which holds one piece of work at a time, so that a death names its cause."""

    pipe: Connection

    def __init__(self, loader: Loader, shared: Runner | None) -> None:
        self.loader, self.shared = loader, shared
        self.pid: int | None = None
        self.process: BaseProcess | None = None  # a fork has none, as it is not our child

    def run(self, work: Callable[[Pipeline], T]) -> T:
        for _ in range(_ATTEMPTS):
            if self.pid is None:
                _start([self])
            with suppress(EOFError, OSError):
                self.pipe.send(work)
                return self.result()
            self.stop()
        raise Crash("its process died twice")

    def stop(self) -> None:
        pid, process, self.pid, self.process = self.pid, self.process, None, None
        if process:
            process.kill()
            process.join()
        elif pid:
            with suppress(OSError):
                self.pipe.send_bytes(b"")  # fails if it is dead, when its id may be another's
                os.kill(pid, signal.SIGKILL)
        if process or pid:
            self.pipe.close()

    def result(self) -> Any:
        while self.pipe.poll(_PATIENCE):
            kind, content = self.pipe.recv()
            if kind == "result":
                return content
            if kind == "error":
                raise content
            assert self.shared
            try:
                self.pipe.send(self.shared(*content))
            except DermacapsError:
                self.stop()  # it waits for outputs that will not come
                raise
        raise TimeoutError


def _start(workers: Sequence[_Worker]) -> None:
    """Start the first worker's process, which forks the others' once it has loaded."""
    # Not a fork of this process: a copy of one that has threads or a CUDA context can deadlock.
    context, first = multiprocessing.get_context("spawn"), workers[0]
    for _ in range(_ATTEMPTS + 1):
        ours, theirs = zip(*(context.Pipe() for _ in workers), strict=True)
        arguments = first.loader, first.shared is not None, theirs
        process = context.Process(target=serve, args=arguments, daemon=True)
        process.start()
        for worker, our_end, their_end in zip(workers, ours, theirs, strict=True):
            worker.pipe = our_end
            their_end.close()
        first.process = process
        try:
            for worker in workers:
                worker.pid = worker.result()
            return
        except (EOFError, OSError):
            _stop(workers)
        except Exception:
            _stop(workers)
            raise
    raise DermacapsError("Workers keep dying as they load the model. Try fewer --workers.")


def _stop(workers: Sequence[_Worker]) -> None:
    for worker in workers:
        worker.stop()
