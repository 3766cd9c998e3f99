"""Workers on this machine's cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import replace
from queue import LifoQueue

from dermacaps.batch.worker import Job, Scored, Task, Worker

_GPU_WORKERS = 8  # at most, by default: each holds its own copy of the model on the GPU


class LocalPool:
    def __init__(self, job: Job, workers: int | None) -> None:
        from dermacaps.runtime import usable_cores

        first = Worker(job)
        self.device = first.start()
        cores = usable_cores() if self.device == "cpu" else min(usable_cores(), _GPU_WORKERS)
        job = replace(job, device=self.device)
        self._workers = [*(Worker(job) for _ in range((workers or cores) - 1)), first]
        # The last one used is used next, so a few files start only a few processes.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(len(self._workers))

    def score(self, tasks: Iterable[Task]) -> Iterator[Scored]:
        """Results as they come. Only a few tasks are taken ahead."""
        running: set[Future[Scored]] = set()
        for task in tasks:
            running.add(self._threads.submit(self._score, task))
            if len(running) >= 3 * len(self._workers):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in as_completed(running))

    def _score(self, task: Task) -> Scored:
        worker = self._idle.get()
        try:
            return worker(task)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.stop()
