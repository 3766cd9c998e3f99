"""From an image's bytes to its JSON answer, off the event loop."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import cv2

from dermacaps import Pipeline, framing, synthetic
from dermacaps.arrays import Box
from dermacaps.errors import DeviceError, ErrorCode, ImageError
from dermacaps.stages.decode import memory_needed
from dermacaps_service.metrics import Metrics
from dermacaps_service.schema import Prediction
from dermacaps_service.workers import Workers

logger = logging.getLogger("dermacaps")


class Assessor:
    def __init__(self, pipeline: Pipeline, workers: Workers, metrics: Metrics) -> None:
        """Makes a first prediction, so that a model that cannot answer stops the start."""
        self._pipeline, self._workers, self._metrics = pipeline, workers, metrics
        self._faulty = False
        # Apart from the workers, so that a header that is enough for a refusal waits for no image.
        # Few, because reading a header may copy the whole file.
        self._headers = ThreadPoolExecutor(2, "header")
        drawn = cv2.imencode(".jpg", synthetic.lesion(0)[0][..., ::-1])[1].tobytes()
        Prediction.of(pipeline.predict(drawn, force=True)).model_dump_json()

    def check_health(self) -> None:
        # A CUDA fault spoils the process's context for good, so only a restart clears it.
        if self._faulty:
            raise ImageError(
                ErrorCode.BUSY, "The service's device has failed. Ask its operator to restart it."
            )

    async def answer(
        self,
        data: bytes,
        abandoned: asyncio.Future,
        *,
        classifier: str | None,
        box: Box | None,
        force: bool,
        explain: bool,
    ) -> str | None:
        """The `/predict` object; or None, if the client left while it waited."""
        least_side = framing.least_side(self._pipeline.bundle.manifest.preprocessing, box)
        cost = await asyncio.wrap_future(self._headers.submit(memory_needed, data, least_side))
        queued = perf_counter()

        def job() -> str:
            started = perf_counter()
            assessment = self._pipeline.predict(data, classifier=classifier, box=box, force=force)
            assessed = perf_counter()
            answer = Prediction.of(assessment, explained=explain).model_dump_json()
            around = {"queue": started - queued, "encode": perf_counter() - assessed}
            for stage, seconds in (assessment.seconds | around).items():
                self._metrics.stage_seconds.labels(stage).observe(seconds)
            self._metrics.answers.labels(assessment.risk or "none").inc()
            return answer

        try:
            return await self._workers.run(job, cost, abandoned)
        except DeviceError as error:
            logger.error("The device has failed: %s", error)
            self._faulty = True
            self.check_health()
            raise
