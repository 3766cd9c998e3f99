"""ONNX Runtime sessions: which device they run on, and with how many threads."""

import ctypes
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from dermacaps.errors import DeviceError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
import onnxruntime as ort

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_ERRORS_ONLY = 3
_SLOWER_FUSED = ["SkipLayerNormFusion"]  # on a CPU, its kernel is slower than the two it replaces

# The graphs of a fixed batch size share an arena, so each works in memory that is still cached.
ort.create_and_register_allocator(
    ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT),
    ort.OrtArenaCfg({}),
)


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's CPU limit."""
    return cv2.getNumberOfCPUs()


def quiet_libraries() -> None:
    """Keep OpenCV and BLAS to the calling thread, in a process that shares out the cores itself."""
    cv2.setNumThreads(1)
    threadpool_limits(1)


class Graph:
    """One ONNX graph with one input, safe to call from several threads."""

    def __init__(
        self,
        path: Path,
        provider: Literal["cpu", "cuda"] = "cpu",
        threads: int = 1,
        batch: int | None = None,
    ) -> None:
        """With a `batch` size, it takes no other, and its shapes are worked out once."""
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = _ERRORS_ONLY
        # A pool that spins after its graph has run takes cores from the stages that follow.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if batch:
            options.add_free_dimension_override_by_name("batch", batch)
            options.add_session_config_entry("session.use_env_allocators", "1")
        if provider == "cuda":
            self._session = _on_cuda(path, options)
        else:
            self._session = ort.InferenceSession(
                path, options, [_CPU], enable_fallback=False, disabled_optimizers=_SLOWER_FUSED
            )
        self._input = self._session.get_inputs()[0].name

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: batch})


def has_nvidia_driver() -> bool:
    """Whether CUDA is worth trying on this machine."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _on_cuda(path: Path, options: ort.SessionOptions) -> ort.InferenceSession:
    if _CUDA not in ort.get_available_providers():
        raise no_cuda("this build of ONNX Runtime has no CUDA provider")
    if not has_nvidia_driver():  # which spares such machines the seconds that loading CUDA takes
        raise no_cuda("no NVIDIA driver was found")
    try:
        with redirect_stdout(sys.stderr):  # both print, and standard output may be a command's JSON
            ort.preload_dlls()
            session = ort.InferenceSession(path, options, [_CUDA, _CPU], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise no_cuda(str(error)) from error
    # A session whose provider cannot start falls back to the CPU without raising.
    if _CUDA not in session.get_providers():
        raise no_cuda("its libraries did not load")
    return session


def no_cuda(reason: str) -> DeviceError:
    """The error for a GPU that cannot be used."""
    return DeviceError(
        f"CUDA cannot start: {reason}. It needs an NVIDIA GPU with a CUDA 13 driver and the `gpu` "
        "extra of dermacaps. Otherwise choose the device `cpu`."
    )
