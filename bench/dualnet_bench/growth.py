"""Whether the live service's memory and its cost of a label grow with the samples it has seen."""

import io
import itertools
import logging
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import psutil
from PIL import Image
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
SIDE = 16

log = logging.getLogger(__name__)


class Stage(BaseModel):
    samples: int
    """Sent so far, not counting those that were timed one by one."""
    samples_a_second: float
    """In this stage, until predictions reflected them."""
    label_milliseconds: float
    """The median from posting one label to holding a prediction that reflects it."""
    prediction_milliseconds: float
    megabytes: dict[str, int]
    """Of each part of the service, as proportional set size."""


def measure(client: Client, pid: int, samples: int, classes: int) -> Iterator[Stage]:
    """The service must be new."""
    stream, each_stage = _made_up(classes), samples // STAGES
    labeled = (sample for sample in stream if sample.label)
    for stage in range(1, STAGES + 1):
        start, due = time.monotonic(), itertools.islice(stream, each_stage)
        while batch := list(itertools.islice(due, REQUEST_IMAGES)):
            client.learn(batch)
        client.wait()
        seconds = time.monotonic() - start
        probes = list(itertools.islice(labeled, min(PROBES, each_stage)))
        log.info("Sent %d samples", stage * each_stage)
        yield Stage(
            samples=stage * each_stage,
            samples_a_second=each_stage / seconds,
            label_milliseconds=_median_time(partial(_teach_and_ask, client), probes),
            prediction_milliseconds=_median_time(lambda each: client.predict(each.image), probes),
            megabytes=_megabytes(client, psutil.Process(pid)),
        )


def _made_up(classes: int) -> Iterator[Sample]:
    """A class is a pattern of sixteen colours, and a sample is that under noise."""
    chance = np.random.default_rng(0)
    patterns = chance.uniform(0, 255, (classes, 4, 4, 3)).repeat(SIDE // 4, 1).repeat(SIDE // 4, 2)
    while True:
        kind, file = chance.integers(classes), io.BytesIO()
        pixels = chance.normal(patterns[kind], 40).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(file, "BMP")
        yield Sample(file.getvalue(), None if chance.random() < UNLABELED_SHARE else str(kind))


def _teach_and_ask(client: Client, sample: Sample) -> None:
    client.learn([sample])
    client.predict(sample.image)


def _median_time(call: Callable[[Sample], object], samples: list[Sample]) -> float:
    def milliseconds(sample: Sample) -> float:
        start = time.perf_counter()
        call(sample)
        return 1000 * (time.perf_counter() - start)

    return statistics.median(map(milliseconds, samples))


def _megabytes(client: Client, launcher: psutil.Process) -> dict[str, int]:
    status, family = client.status(), [launcher, *launcher.children(recursive=True)]
    parts = {
        "fast": pss([psutil.Process(status.fast.pid)]),
        "slow": pss([psutil.Process(status.slow.pid)]),
        "gateway": pss([psutil.Process(status.gateway_pid)]),
        "redis": pss(
            each for each in launcher.children() if each.name() in ("redis-server", "valkey-server")
        ),
        "all": pss(family),
    }
    return {name: size // 10**6 for name, size in parts.items()}
