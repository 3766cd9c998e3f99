"""One core's time from a JPEG's bytes to a probability and a mask PNG, stage by stage.

The yardsticks are the bare networks in float32 at 224 px in ONNX Runtime, timed in turn with it.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Annotated

import numpy as np
import typer

from benchmarks.speed import peers
from dermacaps import Pipeline
from dermacaps.runtime.sessions import Graph, quiet_libraries

BLOCK = 8  # images in a row for each side, so that each runs on warm caches, as it would alone


def main(
    images: Annotated[list[Path], typer.Argument(help="JPEG files, such as HAM10000's originals.")],
    bundle: Path | None = None,
    classifier: str | None = None,
    rounds: int = 5,
) -> None:
    quiet_libraries()
    pipeline = Pipeline.load(bundle, classifier, device="cpu", threads=1)
    tensor = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    with TemporaryDirectory() as folder:
        networks = {
            f"bare {name}": Graph(path) for name, path in peers.export(Path(folder)).items()
        }

    files = [path.read_bytes() for path in images] * rounds
    rows, bare = [], {name: [] for name in networks}
    for first in range(0, len(files), BLOCK):
        for data in files[first : first + BLOCK]:
            start = perf_counter()
            assessment = pipeline.predict(data, force=True)
            assessed = perf_counter()
            assessment.mask_png()
            end = perf_counter()
            rows.append({**assessment.seconds, "mask PNG": end - assessed, "whole": end - start})
        for name, network in networks.items():
            for _ in range(BLOCK):
                start = perf_counter()
                network(tensor)
                bare[name].append(perf_counter() - start)

    medians = {stage: np.median([row[stage] for row in rows]) for stage in rows[0]}
    for stage, seconds in (medians | {name: np.median(bare[name]) for name in bare}).items():
        print(f"{stage:>18} {1000 * seconds:7.2f} ms")
    each = np.median(np.reshape([row["whole"] for row in rows], (rounds, -1)), 0)
    print(f"{'slowest / median':>18} {each.max() / np.median(each):7.3f}")


if __name__ == "__main__":
    typer.run(main)
