"""Workers on a Ray cluster, through Ray Data. Nodes read the images; the caller writes the run."""

import logging
import os
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from dermacaps.batch.run import RunError
from dermacaps.batch.worker import Job, Scored, Task, score_in
from dermacaps.errors import DermacapsError, DeviceError
from dermacaps.runtime.child import Loader
from dermacaps.runtime.extraction import report_fallback
from dermacaps.runtime.processes import Processes

_BLOCK = 16  # files that an actor takes at once, and that are scored again if it dies
_BLOCKS_PER_ROUND = 2000  # bounds the caller's memory
_WORKERS_PER_GPU = 4
PLACEMENT_SECONDS = 120  # for a first worker to find a node and load the model


class _Actor:
    def __init__(self, job: Job) -> None:
        self._job, self._process = job, Processes(job.loader, 1)

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        try:
            tasks = pickle.loads(row["tasks"])
            reply: Any = [score_in(self._process, self._job, task) for task in tasks]
        except DermacapsError as error:  # Raised here, it would reach the user inside a traceback.
            reply = error
        return {"reply": pickle.dumps(reply)}


def _try_loading(loader: Loader) -> DermacapsError | None:
    try:
        loader.load(device=loader.device)
    except DermacapsError as error:
        return error
    return None


def _resources(device: str) -> dict[str, Any]:
    """What one worker takes of a node."""
    return {"num_cpus": 1, "num_gpus": 1 / _WORKERS_PER_GPU if device == "cuda" else 0}


class RayPool:
    def __init__(self, job: Job, workers: int | None, address: str) -> None:
        if address in ("", "local"):  # Ray would start a cluster, which reports to its makers.
            raise RunError("--ray takes a running cluster's address. Leave it out to score here.")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        try:
            import ray.data
        except ImportError as error:
            raise RunError("--ray needs the `cluster` extra of dermacaps. Install it.") from error
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise RunError(f"Cannot join a Ray cluster at {address}: {error}") from error
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False

        resources = ray.cluster_resources()
        cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
        asked = job.loader.device
        self.device: str = {"auto": "cuda" if gpus else "cpu"}.get(asked, asked)
        try:
            fault = self._rehearse(job.loader)
            if isinstance(fault, DeviceError) and asked == "auto":
                report_fallback(fault)
                self.device = "cpu"
                fault = self._rehearse(job.loader)
            if fault:
                raise fault
        except BaseException:
            self.close()
            raise
        room = min(cores, gpus * _WORKERS_PER_GPU) if self.device == "cuda" else cores
        self._size = workers or max(room, 1)
        self._job = replace(job, loader=replace(job.loader, device=self.device))

    def score(self, tasks: Iterable[Task]) -> Iterator[Scored]:
        """Results as they come."""
        import ray.data

        tasks = iter(tasks)
        blocks = iter(lambda: list(islice(tasks, _BLOCK)), [])
        while rows := [{"tasks": pickle.dumps(b)} for b in islice(blocks, _BLOCKS_PER_ROUND)]:
            replies = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                _Actor,
                fn_constructor_args=(self._job,),
                # From one actor up, so that the run goes on when a node is lost.
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, max_size=self._size, initial_size=min(self._size, len(rows))
                ),
                **_resources(self.device),
            )
            for batch in replies.iter_batches(batch_size=None, prefetch_batches=0):
                for reply in map(pickle.loads, batch["reply"]):
                    if isinstance(reply, DermacapsError):
                        raise reply
                    yield from reply

    def close(self) -> None:
        """Leave the cluster."""
        import ray

        ray.shutdown()

    def _rehearse(self, loader: Loader) -> DermacapsError | None:
        """Why one worker could not start, if it could not.

        Ray counts a GPU whether or not CUDA works there, and Ray Data waits half an hour for a
        worker that no node has room for.
        """
        import ray

        trial = ray.remote(_try_loading).options(**_resources(self.device))
        outcome = trial.remote(replace(loader, device=self.device))
        if ray.wait([outcome], timeout=PLACEMENT_SECONDS)[0]:
            return ray.get(outcome)
        ray.cancel(outcome, force=True)
        needed = "a core and a quarter of a GPU" if self.device == "cuda" else "a core"
        return DeviceError(
            f"No node of the cluster had {needed} free within {PLACEMENT_SECONDS} seconds. "
            "`ray status` shows what it has, and what is in use."
        )
