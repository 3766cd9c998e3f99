"""ONNX Runtime sessions: which device they run on, and with how many threads."""

import ctypes
import os
from pathlib import Path
from typing import Literal, get_args

import cv2
import numpy as np

from dermacaps.errors import DeviceError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime as ort

Device = Literal["auto", "cpu", "cuda"]

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_ERRORS_ONLY = 3


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's CPU limit."""
    return cv2.getNumberOfCPUs()


class Graph:
    """One ONNX graph with one input, safe to call from several threads."""

    def __init__(
        self, path: Path, device: Literal["cpu", "cuda"] = "cpu", threads: int = 1
    ) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _ERRORS_ONLY
        # A pool that spins after its graph has run takes cores from the stages that follow.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [_CUDA, _CPU] if device == "cuda" else [_CPU]
        self._session = ort.InferenceSession(path, options, providers, enable_fallback=False)
        self._input = self._session.get_inputs()[0].name
        # A session whose provider cannot start falls back to the CPU without raising.
        if providers[0] not in self._session.get_providers():
            raise _no_cuda("its libraries did not load")

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: batch})


def open_on(device: Device, *, cpu: Path, cuda: Path, threads: int) -> tuple[Graph, str]:
    """The graph that suits `device`, and the device that it runs on."""
    if device not in get_args(Device):
        raise DeviceError(f"Unknown device '{device}'. Choose auto, cpu or cuda.")
    if device != "cpu":
        try:
            return _open_on_cuda(cuda), "cuda"
        except DeviceError:
            if device == "cuda":
                raise
    return Graph(cpu, threads=threads), "cpu"


def _open_on_cuda(path: Path) -> Graph:
    if _CUDA not in ort.get_available_providers():
        raise _no_cuda("this build of ONNX Runtime has no CUDA provider")
    try:  # Asking the driver first spares machines without one the seconds that loading CUDA takes.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise _no_cuda("no NVIDIA driver was found") from None
    try:
        ort.preload_dlls()
        return Graph(path, "cuda")
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise _no_cuda(str(error)) from error


def _no_cuda(reason: str) -> DeviceError:
    return DeviceError(
        f"CUDA cannot start: {reason}. It needs an NVIDIA GPU with a CUDA 13 driver and the `gpu` "
        "extra of dermacaps. Otherwise choose the device `cpu`."
    )
