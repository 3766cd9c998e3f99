"""Scoring one file, in a process of its own, so that a file that crashes a decoder ends no run."""

import multiprocessing
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from dermacaps.batch.run import CRASHED, OK, Result, RunError
from dermacaps.errors import DermacapsError, ErrorCode, ImageError

if TYPE_CHECKING:
    from dermacaps.pipeline import Pipeline

_ATTEMPTS = 2
_PATIENCE = 600  # seconds; a worker that is silent for longer has hung


class Task(NamedTuple):
    path: str  # within the folder
    stamp: str
    mask: str  # the name to give its mask


Scored: TypeAlias = tuple[Result, bytes]
"""A result, and its mask as a PNG file."""


@dataclass(frozen=True)
class Job:
    """What every worker is told."""

    folder: Path
    load: Callable[..., "Pipeline"]  # is given `device`; must be picklable
    version: str  # of the model that `load` must give
    device: str
    force: bool


def load_pipeline(bundle: Path | None, classifier: str, guided: bool, device: Any) -> "Pipeline":
    """A pipeline that keeps to one core."""
    import cv2
    from threadpoolctl import threadpool_limits

    from dermacaps.pipeline import Pipeline

    pipeline = Pipeline.load(bundle, classifier, device, guided=guided, threads=1)
    cv2.setNumThreads(1)
    threadpool_limits(1)
    return pipeline


def score_file(pipeline: "Pipeline", job: Job, task: Task) -> Scored:
    path = job.folder / task.path
    try:
        if not path.is_file():
            raise ImageError(ErrorCode.UNREADABLE_IMAGE, "This is a broken link, or not a file.")
        assessment = pipeline.predict(path, force=job.force)
    except ImageError as error:
        return Result(task.path, task.stamp, str(error.code), error.message), b""
    except OSError as error:
        return Result(task.path, task.stamp, ErrorCode.UNREADABLE_IMAGE, str(error)), b""
    png = assessment.mask_png()
    result = Result(
        task.path,
        task.stamp,
        OK,
        sha256=assessment.image_sha256,
        malignancy_probability=assessment.malignancy_probability,
        risk=assessment.risk,
        diagnoses=assessment.diagnoses,
        logits=assessment.logits,
        warnings=[warning.code for warning in assessment.warnings],
        descriptors={name: float(value) for name, value in asdict(assessment.descriptors).items()},
        mask=task.mask,
        mask_bytes=len(png),
    )
    return result, png


class Worker:
    """A child process that holds a pipeline and one file at a time, so a death names its file."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._process: Any = None
        self._device = ""

    def start(self) -> str:
        """Load the model, unless it is loaded. Returns the device that it runs on."""
        # Not forked: a copy of a process that has threads or a CUDA context can deadlock.
        context = multiprocessing.get_context("spawn")
        for _ in range(_ATTEMPTS + 1):
            if self._process is None:
                self._pipe, theirs = context.Pipe()
                self._process = context.Process(
                    target=_serve, args=(self._job, theirs), daemon=True
                )
                self._process.start()
                theirs.close()
                self._device = self._receive()
            if self._device:
                return self._device
        raise RunError("A worker keeps dying as it loads the model. Try fewer with --workers.")

    def __call__(self, task: Task) -> Scored:
        for _ in range(_ATTEMPTS):
            self.start()
            with suppress(OSError):  # A worker that has died shows as silence below.
                self._pipe.send(task)
            if scored := self._receive():
                return scored
        message = "This file stopped its worker twice. It may be damaged, or need more memory."
        return Result(task.path, task.stamp, CRASHED, message), b""

    def _receive(self) -> Any:
        """The child's reply, or None if it has died."""
        reply = None
        with suppress(EOFError, OSError):
            if self._pipe.poll(_PATIENCE):
                reply = self._pipe.recv()
        if reply is None or isinstance(reply, DermacapsError):
            self.stop()
            if reply is not None:
                raise reply
        return reply

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(job: Job, pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    with suppress(EOFError, ConnectionError):  # The parent has gone.
        try:
            pipeline = job.load(device=job.device)
            if pipeline.model.version != job.version:
                raise RunError(
                    f"A worker loaded version {pipeline.model.version} of the model, and this run "
                    f"is of {job.version}. Give every node the same bundle, and leave it unchanged."
                )
            pipe.send(pipeline.device)
            while True:
                task = pipe.recv()
                if not job.folder.is_dir():
                    raise RunError(f"A worker cannot find {job.folder}. Mount it on every node.")
                pipe.send(score_file(pipeline, job, task))
        except DermacapsError as error:
            pipe.send(error)
