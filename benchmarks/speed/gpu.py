"""Everything that needs a GPU, in one command: first its answers, and then its speed.

The FOLDERS are as for throughput.py. `--device cpu-float` rehearses it on a machine without a GPU.
"""

from pathlib import Path
from typing import Literal

import numpy as np
import typer

from benchmarks.accuracy.cases import each
from benchmarks.speed import throughput
from dermacaps import Pipeline

_MOST_DIFFERENCE = 0.05  # of the probability
_LEAST_CLOSE, _LEAST_SAME_BAND = 0.99, 0.97  # shares of the images


def main(
    folders: list[Path],
    device: Literal["cuda", "cpu-float"] = "cuda",
    images: int = 400,
    seconds: float = 10,
    clients: int = 64,
) -> None:
    if not agrees(throughput.sample(folders)["small"][:images], device):
        raise SystemExit("This device's answers differ too much from the CPU's.")
    timed: Literal["cpu", "cuda"] = "cuda" if device == "cuda" else "cpu"
    throughput.service(folders, seconds, clients, timed)
    throughput.score(folders, 10 * images, images, timed)


def agrees(files: list[bytes], device: Literal["cuda", "cpu-float"]) -> bool:
    """Print how the default's answers on a device compare with the CPU's. It gets batches."""
    pipelines = Pipeline.load(device="cpu", threads=1), Pipeline.load(device=device)
    pipelines[1].runner.prepare()

    def compare(file: bytes) -> tuple[float, bool]:
        ours, theirs = (pipeline.predict(file, force=True) for pipeline in pipelines)
        difference = abs(ours.malignancy_probability - theirs.malignancy_probability)
        return difference, ours.risk == theirs.risk

    differences, same = np.transpose(each(compare, files))
    close = np.mean(differences <= _MOST_DIFFERENCE)
    print(
        f"Of {len(files)} images on {device}, {same.mean():.1%} get the CPU's band and {close:.1%} "
        f"are within {_MOST_DIFFERENCE} of its probability; the worst is {differences.max():.3f}."
    )
    return bool(close >= _LEAST_CLOSE and same.mean() >= _LEAST_SAME_BAND)


if __name__ == "__main__":
    typer.run(main)
