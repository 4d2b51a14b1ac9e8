"""The live service through HTTP: its accuracy over time, its latency and its memory."""

import logging
import statistics
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from dualnet.client import Client, datasets
from dualnet.client.inputs import Sample
from dualnet.errors import InputError
from dualnet.names import digest_of
from dualnet.schemas import Status
from dualnet.sources import Source
from dualnet_bench.memory import PeakMemory

PROBE_PAUSE_SECONDS = 0.5
PROBE_PATIENCE_SECONDS = 10

log = logging.getLogger(__name__)


class Lesson(NamedTuple):
    labeled: Source
    unlabeled: Source
    classes_at_a_time: int


class Milestone(BaseModel):
    seconds: float
    """Since the first label."""
    status: Status
    accuracy: float
    scored_versions: list[str]


class Latency(BaseModel):
    """From starting to post a label to holding a prediction that names it."""

    probes: int
    never_named: int
    median_seconds: float
    worst_seconds: float
    slow_steps_meanwhile: int
    fast_steps_meanwhile: int


class Report(BaseModel):
    first_prediction_is_right: bool
    learned: Milestone
    consolidated: Milestone
    label_latency: Latency
    change_seconds: dict[str, float]
    """The median latency of each kind of change to one image, with a new label's beside them."""
    peak_pss_gigabytes: float


def measure(
    client: Client, pid: int, lesson: Lesson, test: Source, minutes: float, probes: int
) -> Report:
    """The service must be new, and is left with made-up classes."""
    train = lesson.labeled
    if not (classes := train.classes):
        raise InputError("The data set to teach has no labels.")
    start = time.monotonic()

    def milestone(name: str) -> Milestone:
        seconds, status = time.monotonic() - start, client.status()
        score = datasets.evaluate(client, test)
        log.info("%s after %.0f s, with accuracy %.3f", name, seconds, score.accuracy)
        return Milestone(
            seconds=seconds,
            status=status,
            accuracy=score.accuracy,
            scored_versions=score.model_versions,
        )

    with PeakMemory(pid) as memory:
        first = next(Sample(item.read(), item.label) for item in train.only(classes[:1]))
        client.learn([first])
        first_is_right = client.predict(first.image).label == first.label

        group = lesson.classes_at_a_time or len(classes)
        for offset in range(0, len(classes), group):
            task = classes[offset : offset + group]
            datasets.send(client, train.only(task))
            datasets.send(client, lesson.unlabeled.only(task), labeled=False)
            client.wait()
        learned = milestone("Learned every label")
        time.sleep(60 * minutes)
        consolidated = milestone("Consolidated")
        latency = _label_latency(client, test.spread(probes))
        changes = [_time_changes(client, item.read()) for item in test.spread(probes)]
    return Report(
        first_prediction_is_right=first_is_right,
        learned=learned,
        consolidated=consolidated,
        label_latency=latency,
        change_seconds={kind: statistics.median(it[kind] for it in changes) for kind in changes[0]},
        peak_pss_gigabytes=memory.bytes / 1e9,
    )


def _label_latency(client: Client, unseen: Source) -> Latency:
    """Give unseen images a class of their own each, so that no earlier model could name it."""
    before, times = client.status(), []
    for number, item in enumerate(unseen):
        image, label = item.read(), f"probe {number}"
        times.append(_time(client, partial(client.learn, image, label), image, label))
    after = client.status()
    return Latency(
        probes=len(times),
        never_named=sum(seconds >= PROBE_PATIENCE_SECONDS for seconds in times),
        median_seconds=statistics.median(times),
        worst_seconds=max(times),
        slow_steps_meanwhile=after.slow.steps - before.slow.steps,
        fast_steps_meanwhile=after.fast.steps - before.fast.steps,
    )


def _time_changes(client: Client, image: bytes) -> dict[str, float]:
    id, start = digest_of(image), datetime.now()
    client.delete(id)
    changes: list[tuple[str, Callable[[], object], str, bool]] = [
        ("new label", lambda: client.learn(image, "probe a"), "probe a", True),
        ("correction", lambda: client.label(id, "probe b"), "probe b", True),
        ("rename", lambda: client.rename_class("probe b", "probe c"), "probe c", True),
        ("take-back", lambda: client.take_back(start), "probe c", False),
        ("late label", lambda: client.label(id, "probe d"), "probe d", True),
        ("deletion", lambda: client.delete(id), "probe d", False),
    ]
    return {kind: _time(client, do, image, label, named) for kind, do, label, named in changes}


def _time(
    client: Client, change: Callable[[], object], image: bytes, label: str, is_named: bool = True
) -> float:
    """From the start of a change until the image is given that label, or no longer is."""
    time.sleep(PROBE_PAUSE_SECONDS)
    start = time.monotonic()
    change()
    while time.monotonic() - start < PROBE_PATIENCE_SECONDS:
        if (client.predict(image).label == label) == is_named:
            break
    return time.monotonic() - start
