"""Prometheus metrics. Every label comes from a fixed set, and none from a request."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.registry import Collector

from dermacaps.bundle import Risk
from dermacaps.runtime.processes import Processes
from dermacaps_service.answers.codes import REFUSALS

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        shared: dict = {"namespace": "dermacaps", "registry": self.registry}
        self.requests = Counter("requests", "HTTP requests.", ["route", "status"], **shared)
        self.request_seconds = Histogram(
            "request_seconds", "Time to the response.", ["route"], buckets=_SECONDS, **shared
        )
        self.stage_seconds = Histogram(
            "stage_seconds", "Time in each stage.", ["stage"], buckets=_SECONDS, **shared
        )
        self.queue_depth = Gauge("queue_depth", "Images waiting or being assessed.", **shared)
        self.upload_bytes = Gauge("upload_bytes", "Uploaded bytes held in memory.", **shared)
        self.refusals = Counter("refusals", "Requests that got an error.", ["code"], **shared)
        self.answers = Counter("answers", "Predictions, by risk band.", ["risk"], **shared)
        for code in REFUSALS:  # A series that starts at zero shows its first rise.
            self.refusals.labels(code)
        for risk in (*Risk, "none"):
            self.answers.labels(risk)


class WorkerCollector(Collector):
    """Each worker process's memory and CPU time, as `dermacaps_worker_process_…{worker="1"}`."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    def collect(self) -> Iterable[Metric]:
        """The samples of the workers that are running now."""
        families: dict[str, Metric] = {}
        for worker, pid in self._processes.pids().items():
            for found in ProcessCollector("dermacaps_worker", pid.__int__, registry=None).collect():
                empty = Metric(found.name, found.documentation, found.type)
                families.setdefault(found.name, empty).samples += [
                    sample._replace(labels={"worker": str(worker)}) for sample in found.samples
                ]
        return families.values()
