"""What Prometheus reads. No label takes its values from users, so the series are bounded."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from http import HTTPMethod
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client import generate_latest as render
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dualnet.schemas import Prediction, Result, Status, Verdict

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """The gateway counts its own work. The rest is read from the status at each scrape."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector("dualnet_gateway", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"dualnet_{name}", meaning, labels, registry=registry)

        self._requests = counter("requests", "HTTP requests.", "route", "method", "status")
        self._posted = counter("posted_samples", "Samples posted, by their status.", "status")
        self._predictions = counter("predictions", "Images predicted.", "unknown")
        self._verdicts = counter("verdicts", "Images inspected, by their verdict.", "verdict")
        self._accepted = counter("acceptances", "Answers with a target error.", "accepted")
        self._seconds = Histogram(
            "dualnet_request_seconds",
            "Time to answer an HTTP request.",
            ["route"],
            registry=registry,
            buckets=SECONDS,
        )
        # A series that starts at its first event hides that event from rate().
        for status in ("accepted", "duplicate", "rejected"):
            self._posted.labels(status)
        for truth in ("true", "false"):
            self._predictions.labels(truth)
            self._accepted.labels(truth)
        for verdict in get_args(Verdict):
            self._verdicts.labels(verdict)

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        method = method if method in HTTPMethod.__members__ else "other"
        self._requests.labels(route, method, status).inc()
        self._seconds.labels(route).observe(seconds)

    def count_results(self, results: Iterable[Result]) -> None:
        for result in results:
            self._posted.labels(result.status).inc()

    def count_predictions(self, predictions: Iterable[Prediction]) -> None:
        for prediction in predictions:
            self._predictions.labels(str(prediction.unknown).lower()).inc()
            if prediction.accepted is not None:
                self._accepted.labels(str(prediction.accepted).lower()).inc()
            if prediction.defect:
                self._verdicts.labels(prediction.defect.verdict).inc()

    def render(self, status: Status | None, up: Mapping[str, bool]) -> bytes:
        """There is no status while the store is down."""
        return render(self._registry) + render(_Reading(status, up))


@dataclass
class _Reading(Collector):
    status: Status | None
    up: Mapping[str, bool]

    def collect(self) -> Iterator[Metric]:
        yield _family("up", "Whether a part answers.", "part", self.up)
        if (status := self.status) is None:
            return
        stream, slow, fast = status.stream, status.slow, status.fast
        stored = {"labeled": stream.labeled, "unlabeled": stream.unlabeled}
        yield _family("samples", "Stored samples.", "kind", stored)

        taken = fast.slow_snapshot_at
        age = time.time() - taken.timestamp() if taken else None
        for name, meaning, value in [
            ("pending", "Changes that predictions do not reflect yet.", stream.pending),
            ("backlog", "Labelled samples waiting for a gradient step.", fast.backlog),
            ("classes", "Classes that the model knows.", len(status.classes)),
            ("accuracy", "Of recent labels, scored before they were learned.", status.accuracy),
            ("unknown_share", "Of recent inputs.", status.unknown_share),
            ("drift", "Whether recent inputs are unknown or oddly lit.", status.drift),
            ("pinned", "Whether predictions are fixed.", status.pinned),
            ("slow_paused", "Whether the slow learner is paused.", slow.paused),
            ("teacher_seen", "Images that the teacher has looked at.", slow.teacher.seen),
            ("teacher_waiting", "Images that it has yet to look at.", slow.teacher.waiting),
            ("guesses_gain", "Accuracy that unlabelled images have added.", fast.guesses.gain),
            ("warnings", "Those in /status.", len(status.warnings)),
            ("promotions_total", "Candidates that came to be served.", fast.promotions),
            ("training_restarts_total", "Returns to the served weights.", fast.restarts),
            ("snapshot_age_seconds", "Since the fast learner last took a slow snapshot.", age),
        ]:
            yield _family(name, meaning, None, {"": value})

        slow_again, fast_again = (max(0, each.processes - 1) for each in (slow, fast))
        for name, meaning, of_slow, of_fast in [
            ("steps_total", "Training steps.", slow.steps, fast.steps),
            ("starved", "Whether training gets no processor time.", slow.starved, fast.starved),
            ("loss", "Of the last step.", slow.loss, fast.loss),
            ("skipped_updates_total", "Updates that were not finite.", slow.skipped, fast.skipped),
            ("learner_restarts_total", "Processes after the first.", slow_again, fast_again),
        ]:
            yield _family(name, meaning, "learner", {"slow": of_slow, "fast": of_fast})


def _family(
    name: str, meaning: str, label: str | None, values: Mapping[str, float | None]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"dualnet_{name}", meaning, labels=[label] if label else [])
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family
