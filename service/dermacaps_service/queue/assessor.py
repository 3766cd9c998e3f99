"""From an image's bytes to its JSON answer, off the event loop."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import partial
from time import perf_counter

import cv2

from dermacaps import Pipeline, synthetic
from dermacaps.errors import BundleError, DeviceError, ImageError
from dermacaps.formats.decode import memory_needed
from dermacaps.runtime.child import Crash, Loader
from dermacaps.runtime.extraction import Batched
from dermacaps.runtime.processes import Processes
from dermacaps.stages import framing
from dermacaps_service.answers.codes import ServiceCode
from dermacaps_service.queue.jobs import Answer, Job, Kind, load_in_worker
from dermacaps_service.queue.metrics import Metrics, WorkerCollector
from dermacaps_service.queue.workers import Workers

logger = logging.getLogger("dermacaps")


class Assessor:
    def __init__(
        self, pipeline: Pipeline, workers: Workers, metrics: Metrics, processes: bool
    ) -> None:
        """With `processes`, each worker but the first has one; threads would queue for the GIL.

        Makes a first prediction in each worker, so that a model that cannot answer stops the start.
        """
        self._pipeline, self._workers, self._metrics = pipeline, workers, metrics
        self.faulty = False  # once the device or the bundle has failed
        pipeline.runner.prepare()
        # Apart from the workers, so that a header that is enough for a refusal waits for no image.
        # Few, because reading a header may copy the whole file.
        self._headers = ThreadPoolExecutor(2, "header")
        self._processes = None
        if processes:
            load = partial(load_in_worker, pipeline.bundle.folder.resolve(), pipeline.model.name)
            loader = Loader(load, pipeline.model.version, pipeline.device)
            shared = pipeline.runner if isinstance(pipeline.runner, Batched) else None
            self._processes = Processes(loader, workers.count, shared, pipeline)
            metrics.registry.register(WorkerCollector(self._processes))
        drawn = cv2.imencode(".jpg", synthetic.lesion(0)[0][..., ::-1])[1].tobytes()
        with ThreadPoolExecutor(workers.count) as threads:
            list(threads.map(self._run, [Job([drawn], options={"force": True})] * workers.count))

    def check_health(self) -> None:
        """Raise `ImageError` once the device has failed."""
        # A CUDA fault spoils the process's context for good, so only a restart clears it.
        if self.faulty:
            raise ImageError(
                ServiceCode.BUSY, "The service's device has failed, and it has to restart."
            )

    def check_ready(self) -> None:
        """Raise `ImageError` if a request that begins now could not be answered."""
        self.check_health()
        self._workers.check_room()

    async def answer(self, job: Job, abandoned: asyncio.Future) -> Answer | None:
        """The job's answer; or None, if the client left while it waited."""
        cost = await asyncio.wrap_future(self._headers.submit(self._cost, job))
        queued = perf_counter()

        def measured() -> Answer:
            waited = {"queue": perf_counter() - queued}
            answer = self._run(job)
            for stage, seconds in (answer.seconds | waited).items():
                self._metrics.stage_seconds.labels(stage).observe(seconds)
            if job.kind is not Kind.PICTURE:
                self._metrics.answers.labels(answer.risk or "none").inc()
            return answer

        try:
            return await self._workers.run(measured, cost, abandoned)
        except Crash as error:
            logger.error("A worker failed: %s", error)
            raise
        except (DeviceError, BundleError) as error:
            logger.error("The model has failed: %s", error)
            self.faulty = True
            self.check_health()
            raise

    def _cost(self, job: Job) -> int:
        """The bytes that a job will take. A lone image's header may raise `ImageError`."""
        settings = self._pipeline.bundle.manifest.preprocessing
        least_side, cost = framing.least_side(settings, job.options.get("box")), 0
        for file in job.files:
            # One of several is refused in its turn, so that the answer can say which.
            with suppress(ImageError) if len(job.files) > 1 else nullcontext():
                cost += memory_needed(file, least_side)
            cost += 3 * len(file) if self._processes else 0  # pickled, sent and unpickled
        return cost

    def _run(self, job: Job) -> Answer:
        return self._processes.run(job) if self._processes else job(self._pipeline)
