"""The extract stage on a device: image by image on a CPU, and in batches on a GPU."""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Literal, TypeAlias, get_args

import numpy as np

from dermacaps.bundle import Bundle, Extractor
from dermacaps.errors import DermacapsError, DeviceError
from dermacaps.geometry.arrays import Image
from dermacaps.runtime.devices import Device
from dermacaps.runtime.sessions import Graph, has_nvidia_driver, no_cuda

# On CUDA, ONNX Runtime plans every convolution anew whenever the input's shape changes. So each of
# a few sizes has a session of its own, and a batch is padded to the next.
BATCH_SIZES = (1, 4, 16)


Outputs: TypeAlias = dict[str, np.ndarray]
"""An extractor's outputs for one crop, by name and with no batch axis."""


class Runner:
    """Runs a bundle's extractors on a device. It is safe to call from several threads."""

    device: str
    threads = 1  # the cores that one request may use

    def __call__(self, extractor: str, crop: Image) -> Outputs:
        """`crop` has the extractor's own size."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Take now whatever a load of many images would take later, or raise `DeviceError`."""

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Spans a whole prediction, as its other stages need a core too."""
        yield


class Quantized(Runner):
    """The int8 graphs: on `threads` cores for a prediction that is alone, and otherwise on one.

    The extractors that `classifier` needs are loaded at once, and any other on its first use.
    """

    device = "cpu"

    def __init__(self, bundle: Bundle, classifier: str, threads: int) -> None:
        self._bundle, self._extractors = bundle, bundle.manifest.extractors
        self._graphs = {
            (name, threads): Graph(
                bundle.folder / self._extractors[name].quantized, "cpu", threads, batch=1
            )
            for name in bundle.manifest.extractors_for([classifier])
        }
        self.threads, self._under_way, self._lock = threads, 0, Lock()

    def __call__(self, extractor: str, crop: Image) -> Outputs:
        files = self._extractors[extractor]
        with self._lock:
            threads = 1 if self._under_way > 1 else self.threads
            if (extractor, threads) not in self._graphs:
                path = _unchanged(self._bundle, files.weights, files.quantized)
                self._graphs[extractor, threads] = Graph(path, "cpu", threads, batch=1)
        return _row(files, self._graphs[extractor, threads](crop[None]), 0)

    @contextmanager
    def expecting(self) -> Iterator[None]:
        """Count the predictions under way."""
        with self._lock:
            self._under_way += 1
        try:
            yield
        finally:
            with self._lock:
                self._under_way -= 1


class Batched(Runner):
    """The float graphs. Crops that arrive while one runs go in together; none waits for company."""

    def __init__(
        self, bundle: Bundle, classifier: str, device: Literal["cuda", "cpu-float"], threads: int
    ) -> None:
        provider: Literal["cpu", "cuda"] = "cuda" if device == "cuda" else "cpu"
        self.device, self.threads = device, threads
        self._bundle, self._extractors = bundle, bundle.manifest.extractors
        self._open = partial(Graph, provider=provider, threads=threads)
        self._graphs: dict[tuple[str, int], Graph] = {}
        self._needed = bundle.manifest.extractors_for([classifier])
        self._waiting: dict[str, deque[tuple[Image, Future[Outputs]]]] = {
            name: deque() for name in self._extractors
        }
        self._thread = ThreadPoolExecutor(1, "extract")
        self._rehearse(1)

    def prepare(self) -> None:
        """Open every size's session, so that memory that is too little shows before any request."""
        for size in BATCH_SIZES[1:]:
            self._rehearse(size)

    def __call__(self, extractor: str, crop: Image) -> Outputs:
        outputs: Future[Outputs] = Future()
        self._waiting[extractor].append((crop, outputs))
        self._thread.submit(self._run_waiting, extractor)
        return outputs.result()

    def _run_waiting(self, extractor: str) -> None:
        waiting, files = self._waiting[extractor], self._extractors[extractor]
        if not (count := min(len(waiting), BATCH_SIZES[-1])):
            return  # an earlier batch has taken this call's crop
        crops, futures = zip(*(waiting.popleft() for _ in range(count)), strict=True)
        size = min(size for size in BATCH_SIZES if size >= count)
        try:
            outputs = self._run(extractor, np.stack(crops + crops[:1] * (size - count)))
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            for future in futures:
                future.set_exception(DeviceError(f"The device {self.device} has failed: {error}"))
        else:
            for row, future in enumerate(futures):
                future.set_result(_row(files, outputs, row))

    def _rehearse(self, size: int) -> None:
        """A session opens without cuDNN, and on a card that it has no kernels for. A run fails."""
        for name in self._needed:
            side = self._extractors[name].size
            try:
                self._run(name, np.zeros((size, side, side, 3), np.uint8))
            except DermacapsError:
                raise
            except Exception as error:
                raise no_cuda(f"a batch of {size} failed: {error}") from error

    def _run(self, extractor: str, crops: np.ndarray) -> list[np.ndarray]:
        if (key := (extractor, len(crops))) not in self._graphs:
            files = self._extractors[extractor]
            self._graphs[key] = self._open(_unchanged(self._bundle, files.weights, files.floating))
        return self._graphs[key](crops)


def batched(bundle: Bundle, classifier: str, device: Device, threads: int) -> Batched | None:
    """The runner for a device that takes batches; None where the int8 graphs are to be used."""
    if device not in get_args(Device):
        raise DeviceError(f"Unknown device '{device}'. Choose auto, cpu or cuda.")
    if device == "cpu" or (device == "auto" and not has_nvidia_driver()):
        return None
    try:
        return Batched(bundle, classifier, "cuda" if device == "auto" else device, threads)
    except DeviceError as error:
        if device != "auto":
            raise
        report_fallback(error)
        return None


def report_fallback(error: DeviceError) -> None:
    """Say why the device `auto` takes the CPU although there is a GPU."""
    logging.getLogger("dermacaps").warning("Using the CPU. %s", error)


def _row(extractor: Extractor, outputs: list[np.ndarray], row: int) -> Outputs:
    return {name: output[row] for name, output in zip(extractor.outputs, outputs, strict=True)}


def _unchanged(bundle: Bundle, weights: str, graph: str) -> Path:
    """For a session that starts late, when the files may have been replaced."""
    bundle.verified(weights)
    return bundle.verified(graph)
