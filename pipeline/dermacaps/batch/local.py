"""Workers on this machine's cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import replace
from typing import cast

from dermacaps.batch.worker import Job, Scored, Task, score_in
from dermacaps.bundle import Bundle
from dermacaps.runtime.devices import Device
from dermacaps.runtime.extraction import batched
from dermacaps.runtime.processes import Processes
from dermacaps.runtime.sessions import usable_cores


class LocalPool:
    def __init__(self, job: Job, workers: int | None, bundle: Bundle, classifier: str) -> None:
        shared = batched(bundle, classifier, cast(Device, job.loader.device), usable_cores())
        if shared:
            shared.prepare()
        self.device = shared.device if shared else "cpu"
        self._job, self._size = job, workers or usable_cores()
        self._processes = Processes(replace(job.loader, device=self.device), self._size, shared)
        self._threads = ThreadPoolExecutor(self._size)

    def score(self, tasks: Iterable[Task]) -> Iterator[Scored]:
        """Results as they come. Only a few tasks are taken ahead."""
        running: set[Future[Scored]] = set()
        for task in tasks:
            running.add(self._threads.submit(score_in, self._processes, self._job, task))
            if len(running) >= 3 * self._size:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))

    def close(self) -> None:
        """Drop the waiting tasks, and stop the workers."""
        self._threads.shutdown(cancel_futures=True)
        self._processes.close()
