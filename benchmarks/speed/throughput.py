"""dermacaps beside the bare networks of peers.py, on one machine, in one run.

The FOLDERS hold real JPEG files: some of about 600×450, and some of 4 megapixels or more.
"""

import io
import itertools
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Literal

import numpy as np
import typer
from PIL import Image

from benchmarks.intervals import print_table
from benchmarks.speed import peers
from benchmarks.speed.serving import DERMACAPS, ask, connect, memory_of, post, started
from dermacaps.runtime.sessions import usable_cores

app = typer.Typer(help=__doc__, add_completion=False)

PEERS = [sys.executable, "-m", peers.__name__]
PIXELS = {"small": (2e5, 4e5), "large": (4e6, 3e7)}
MOST_FILES = 400  # of each size
TURNS = 5


@app.command()
def service(
    folders: list[Path],
    seconds: float = 10,
    clients: int = 4,
    device: Literal["cpu", "cuda"] = "cpu",
    only: str = "",
) -> None:
    """`/predict`: images a second, one client's latency in ms, and memory at rest in MB."""
    files, cores, rows, where = sample(folders), str(usable_cores()), {}, ["--device", device]
    with TemporaryDirectory() as folder:
        for name, graph in peers.export(Path(folder)).items():
            commands = {
                f"{name}: dermacaps": [*DERMACAPS, "serve", "--classifier", name, *where],
                f"{name}: LitServe": [*PEERS, "litserve", str(graph), cores, *where],
            }
            if device == "cpu":
                commands[f"{name}: FastAPI"] = [*PEERS, "fastapi", str(graph), cores]
            chosen = {title: command for title, command in commands.items() if only in title}
            rows |= _in_turn(chosen, files, clients, seconds)
    print_table("server", rows)


@app.command()
def score(
    folders: list[Path], small: int = 1200, large: int = 400, device: Literal["cpu", "cuda"] = "cpu"
) -> None:
    """`score` with its masks, and a plain loop: images a second, over the whole process."""
    files, rows, where = sample(folders), {}, ["--device", device]
    with TemporaryDirectory() as work:
        graphs = peers.export(Path(work))
        for size, count in {"small": small, "large": large}.items():
            folder = Path(work, size)
            folder.mkdir()
            for number, file in zip(range(count), itertools.cycle(files[size])):
                (folder / f"{number}.jpg").write_bytes(file)
            for name, graph in graphs.items():
                ours = ["score", folder, "--out", f"{folder}-{name}", "--classifier", name]
                for title, command in {
                    f"{name}: dermacaps": [*DERMACAPS, *ours, *where],
                    f"{name}: a loop": [*PEERS, "loop", graph, str(usable_cores()), folder, *where],
                }.items():
                    rows.setdefault(title, {})[size] = f"{count / _seconds(command):.1f}"
    print_table("scorer", rows)


@app.command()
def routes(folders: list[Path], lesions: int = 40) -> None:
    """One client's median ms: for one image, four views, and a visit beside its turned copy."""
    files, rows = sample(folders), {}
    with started([*DERMACAPS, "serve", "--device", "cpu"]) as (port, _), connect(port) as client:
        for size, some in files.items():
            times: dict[str, list[float]] = {}
            for number in range(lesions):
                views = [some[(4 * number + k) % len(some)] for k in range(4)]
                Image.open(io.BytesIO(views[0])).rotate(180).save(later := io.BytesIO(), "JPEG")
                for route, fields in {
                    "/predict": [("file", views[0])],
                    "/lesion": [("file", view) for view in views],
                    "/follow-up": [("before", views[0]), ("after", later.getvalue())],
                }.items():
                    begun = perf_counter()
                    post(client, route, fields)
                    times.setdefault(route, []).append(1000 * (perf_counter() - begun))
            rows[size] = {route: f"{np.median(each):.0f}" for route, each in times.items()}
    print_table("images", rows)


@app.command()
def start(image: Path, rounds: int = 9) -> None:
    """The median seconds of a whole process."""
    for arguments in (["--help"], ["predict", str(image)], ["predict", "--json", str(image)]):
        seconds = np.median([_seconds([*DERMACAPS, *arguments]) for _ in range(rounds)])
        print(f"{seconds:.2f} s  dermacaps {' '.join(arguments)}")


def sample(folders: list[Path]) -> dict[str, list[bytes]]:
    """Different files of each size, drawn at random from the folders and those within them."""
    files: dict[str, list[bytes]] = {size: [] for size in PIXELS}
    paths = sorted(path for folder in folders for path in folder.rglob("*.jpg"))
    for path in np.random.default_rng(0).permutation(paths):
        with Image.open(path) as image:
            for size, (least, most) in PIXELS.items():
                if least <= image.width * image.height <= most and len(files[size]) < MOST_FILES:
                    files[size].append(path.read_bytes())
    if not all(files.values()):
        raise typer.BadParameter("It needs both small and large .jpg files.")
    print(", ".join(f"{len(some)} {size} files" for size, some in files.items()))
    return files


def _in_turn(
    commands: dict[str, list[str]], files: dict[str, list[bytes]], clients: int, seconds: float
) -> dict[str, dict[str, str]]:
    """Each server's figures. They take short turns, as a machine's speed drifts within a minute."""
    ports, resting = {}, {}
    answered, spent, alone = Counter(), Counter(), defaultdict(list)
    with ExitStack() as servers:
        for name, command in commands.items():
            ports[name], process = servers.enter_context(started(command))
            _load(ports[name], files["small"], clients, 2)  # until every worker has started
            resting[name] = memory_of(process)
        for turn, (name, port) in itertools.product(range(TURNS), ports.items()):
            part = {size: some[turn::TURNS] or some for size, some in files.items()}
            for size, some in part.items():
                begun = perf_counter()
                answered[name, size] += len(_load(port, some, clients, seconds / TURNS))
                spent[name, size] += perf_counter() - begun
            alone[name] += _load(port, part["small"], 1, seconds / TURNS)
    return {
        name: {
            **{size: f"{answered[name, size] / spent[name, size]:.1f}" for size in files},
            "median": f"{1000 * np.median(alone[name]):.0f}",
            "99th percentile": f"{1000 * np.quantile(alone[name], 0.99):.0f}",
            "memory": f"{resting[name] / 1e6:.0f}",
        }
        for name in commands
    }


def _load(port: int, files: list[bytes], clients: int, seconds: float) -> list[float]:
    """Each request's seconds."""
    end = perf_counter() + seconds
    # Shuffled, so that a short run's mix of sizes does not depend on how many it gets through.
    turns = itertools.cycle(np.random.default_rng(0).permutation(len(files)))

    def client(_: int) -> list[float]:
        times = []
        with connect(port) as connection:
            while (begun := perf_counter()) < end:
                response, body = ask(connection, files[next(turns)])
                if response.status != 200:
                    sys.exit(f"The server answered {response.status}: {body[:200]!r}")
                times.append(perf_counter() - begun)
        return times

    with ThreadPoolExecutor(clients) as pool:
        return list(itertools.chain(*pool.map(client, range(clients))))


def _seconds(command: list) -> float:
    begun = perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return perf_counter() - begun


if __name__ == "__main__":
    app()
