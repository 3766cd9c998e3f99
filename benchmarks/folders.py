"""Throughput and memory of `dermacaps score`.

python benchmarks/folders.py speed FOLDER   # the real model, against one image at a time
python benchmarks/folders.py memory         # 1,000 and 100,000 files, with a stand-in model
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from dermacaps.batch.scoring import score_folder
from dermacaps.batch.worker import load_pipeline
from dermacaps.datasets.files import Kind, walk
from dermacaps.runtime import usable_cores

WARM_UP = 20  # images per worker, whose time includes loading the model


def alone(paths: list[Path]) -> float:
    """Images a second on one core, with each mask as a PNG file."""
    pipeline = load_pipeline(None, "", True, "cpu")
    for path in paths[:WARM_UP]:
        pipeline.predict(path, force=True)
    start = time.perf_counter()
    for path in paths:
        pipeline.predict(path, force=True).mask_png()
    return len(paths) / (time.perf_counter() - start)


def in_a_run(folder: Path, workers: int) -> float:
    """Images a second for each worker, from the end of the warm-up to the run's last file."""
    times: dict[int, float] = {}
    with tempfile.TemporaryDirectory() as out:
        score_folder(
            folder,
            Path(out),
            device="cpu",
            force=True,
            workers=workers,
            progress=lambda done, total: times.update({done: time.perf_counter()}),
        )
        seconds = time.perf_counter() - times[WARM_UP * workers]
    return (max(times) - WARM_UP * workers) / seconds / workers


def speed(folder: Path) -> None:
    paths = [folder / path for path, kind in walk(folder) if kind is Kind.IMAGE]
    cores = usable_cores()
    single = alone(paths)
    # Cores that share a cache, or are two threads of one, slow each other whatever drives them.
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as processes:
        crowded = sum(processes.map(alone, [paths] * cores)) / cores
    rates = {
        "one image at a time": single,
        f"the same in {cores} processes": crowded,
        "score, 1 worker": in_a_run(folder, 1),
        f"score, {cores} workers": in_a_run(folder, cores),
    }
    for title, rate in rates.items():
        print(f"{title:<26} {rate:6.1f} images a second per core  {rate / single:5.0%}")


def peak_memory(files: int) -> float:
    """Resident megabytes of the command and its workers together."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from batch.standin import score, write

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "images")
        for number in range(files):
            write(folder / f"image_{number:07}.jpg")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            command = psutil.Process(process.submit(os.getpid).result())
            scoring = process.submit(score, folder, Path(name, "run"), None, workers=2)
            peak = 0
            while not scoring.done():
                with suppress(psutil.NoSuchProcess):
                    members = (command, *command.children())
                    peak = max(peak, sum(member.memory_info().rss for member in members))
                time.sleep(0.05)
        assert scoring.result().counts["ok"] == files
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("speed").add_argument("folder", type=Path)
    commands.add_parser("memory")
    arguments = parser.parse_args()
    if arguments.command == "speed":
        speed(arguments.folder)
    else:
        for files in (1_000, 100_000):
            print(f"{files:>7,} files  {peak_memory(files):5.0f} MB")


if __name__ == "__main__":
    main()
