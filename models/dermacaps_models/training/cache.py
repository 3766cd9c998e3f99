"""Arrays that are made once, kept on disk and read in place by every worker."""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from dermacaps_models.training.machine import Machine


def build(
    folder: Path, make: Callable[[int], dict[str, np.ndarray]], rows: int, machine: Machine
) -> Path:
    """Stack `make(row)` into one array for each key, unless the folder is there already."""
    with machine.leader_first():
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            arrays: dict[str, np.memmap] = {}
            with machine.progress() as progress:
                made = progress.track(machine.feed(make, range(rows)), description=folder.name)
                for row, tensors in enumerate(made):
                    for name, tensor in tensors.items():
                        value = tensor.numpy()
                        if name not in arrays:
                            path = partial / f"{name}.npy"
                            arrays[name] = open_memmap(
                                path, "w+", value.dtype, (rows, *value.shape)
                            )
                        arrays[name][row] = value
            arrays.clear()  # an open map would block the renaming on Windows
            partial.replace(folder)
    return folder


@cache
def column(folder: Path, name: str) -> np.ndarray:
    return np.load(folder / f"{name}.npy", mmap_mode="r")
