"""Whether the live service's memory and its answers' times grow with the samples it has stored."""

import io
import itertools
import logging
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np
import psutil
from PIL import Image, ImageChops
from pydantic import BaseModel

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet_bench.memory import pss

# So small that the service's own costs are not hidden behind the network's.
TINY_MODEL = {
    "DUALNET_BACKBONE": "scratch",
    "DUALNET_WIDTH": "8",
    "DUALNET_IMAGE_SIZE": "32",
    "DUALNET_PROJECTOR_HIDDEN": "32",
    "DUALNET_PROJECTOR_OUTPUT": "16",
}
STAGES = 10
UNLABELED_SHARE = 0.25
REQUEST_IMAGES = 200
PROBES = 50
FIRST_STAGE = 2000
"""A long run is also measured this early, to compare the rest with."""
SIDE, PHOTO = 16, (512, 384)

log = logging.getLogger(__name__)


class Restartable(Protocol):
    """A service that keeps its address and its folder."""

    url: str
    pid: int

    def start(self) -> None: ...

    def stop(self) -> None: ...


class Stage(BaseModel):
    samples: int
    """Sent so far, not counting those that were timed one by one."""
    samples_a_second: float
    """In this stage, until predictions reflected them."""
    label_milliseconds: float
    """The median from posting one label to holding a prediction that reflects it."""
    prediction_milliseconds: float
    page_milliseconds: float
    """For the newest 100 samples."""
    redis_bytes_a_sample: int
    """The growth of both Redis servers' memory since they were empty."""
    restart_seconds: float | None = None
    """From a stopped service to its first prediction. Only the first and last stages have it."""
    megabytes: dict[str, int]
    """Of each part of the service, as proportional set size."""


def measure(service: Restartable, samples: int, classes: int) -> Iterator[Stage]:
    """The service must be new."""
    stream, sent, each_stage = _made_up(classes), 0, samples // STAGES
    labeled = (sample for sample in stream if sample.label)
    ends = [FIRST_STAGE] * (each_stage > FIRST_STAGE)
    ends += range(each_stage, STAGES * each_stage + 1, each_stage)
    with Client(service.url) as client:
        empty = _bytes(client, service.pid)["redis"]
        for end in ends:
            start, due = time.monotonic(), itertools.islice(stream, end - sent)
            while batch := list(itertools.islice(due, REQUEST_IMAGES)):
                client.learn(batch)
            client.wait()
            rate, sent = (end - sent) / (time.monotonic() - start), end
            probes = list(itertools.islice(labeled, min(PROBES, each_stage)))
            log.info("Sent %d samples", sent)
            sizes = _bytes(client, service.pid)
            stage = Stage(
                samples=sent,
                samples_a_second=rate,
                label_milliseconds=_median_time(partial(_teach_and_ask, client), probes),
                prediction_milliseconds=_median_time(lambda it: client.predict(it.image), probes),
                page_milliseconds=_median_time(lambda _: next(client.samples()), probes),
                redis_bytes_a_sample=(sizes["redis"] - empty) // sent,
                megabytes={name: size // 10**6 for name, size in sizes.items()},
            )
            if end in (ends[0], ends[-1]) and end >= FIRST_STAGE:
                stage.restart_seconds = _restart_seconds(service, client, probes[0])
            yield stage


def _made_up(classes: int) -> Iterator[Sample]:
    """A class is a pattern of sixteen colours. A sample is that under noise, as a JPEG of 20 KB."""
    chance = np.random.default_rng(0)
    patterns = chance.uniform(0, 255, (classes, 4, 4, 3)).repeat(SIDE // 4, 1).repeat(SIDE // 4, 2)
    grain = Image.fromarray(chance.integers(0, 24, (*PHOTO[::-1], 3), np.uint8))
    for number in itertools.count():
        kind, file = chance.integers(classes), io.BytesIO()
        pixels = chance.normal(patterns[kind], 40).clip(0, 255).astype(np.uint8)
        photo = Image.fromarray(pixels).resize(PHOTO, Image.Resampling.NEAREST)
        ImageChops.add(photo, grain).save(file, "JPEG")
        label = None if chance.random() < UNLABELED_SHARE else str(kind)
        yield Sample(file.getvalue(), label, name=f"line-3/camera-2/IMG_{number:07}.jpg")


def _restart_seconds(service: Restartable, client: Client, probe: Sample) -> float:
    service.stop()
    start = time.monotonic()
    service.start()
    client.predict(probe.image)
    return time.monotonic() - start


def _teach_and_ask(client: Client, sample: Sample) -> None:
    client.learn([sample])
    client.predict(sample.image)


def _median_time(call: Callable[[Sample], object], samples: list[Sample]) -> float:
    def milliseconds(sample: Sample) -> float:
        start = time.perf_counter()
        call(sample)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(map(milliseconds, samples))


def _bytes(client: Client, pid: int) -> dict[str, int]:
    launcher = psutil.Process(pid)
    status, family = client.status(), [launcher, *launcher.children(recursive=True)]
    return {
        "fast": pss([psutil.Process(status.fast.pid)]),
        "slow": pss([psutil.Process(status.slow.pid)]),
        "gateway": pss([psutil.Process(status.gateway_pid)]),
        "redis": pss(
            each for each in launcher.children() if each.name() in ("redis-server", "valkey-server")
        ),
        "all": pss(family),
    }
