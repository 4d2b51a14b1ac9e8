"""The rows about projects: their memory, and what one feels of another. The service must be new."""

import math
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.engine.registry import CROWDED_SECONDS
from dualnet_bench.memory import PeakMemory
from dualnet_bench.speed.live import LABEL_PAUSE_SECONDS, POLL_SECONDS, THINK_SECONDS
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rows import Row, at_most
from dualnet_bench.speed.timing import lap

BUSY, BUSY_LABELS = 10, 64
IDLE, IDLE_LABELS = 100, 2
FLOOD_A_SECOND_OF_RUN = 200


def measure(url: str, pid: int, seconds: float) -> Iterator[Row]:
    photos = Photos()
    asked = photos.files(100)
    with PeakMemory(pid) as peak:
        busy = [_taught(url, f"busy-{at}", photos.samples(BUSY_LABELS)) for at in range(BUSY)]
        _predict(busy, asked, 6 * seconds)
    yield at_most(1, f"Peak memory with {BUSY} projects", "GB", peak.gigabytes, "The limit", 5)

    before = _settled_gigabytes(busy, asked, pid)
    idle = [_taught(url, f"idle-{at}", photos.samples(IDLE_LABELS)) for at in range(IDLE)]
    added = max(0, _settled_gigabytes(busy, asked, pid) - before)
    yield at_most(1, f"The memory that {IDLE} idle projects add", "GB", added, "The limit", 1)
    for each in idle:
        each.projects.delete(each.status().project)

    yield from _beside_a_flood(busy[0], busy[1], photos, seconds)
    for each in busy + idle:
        each.close()


def _beside_a_flood(
    flooded: Client, other: Client, photos: Photos, seconds: float
) -> Iterator[Row]:
    asked, labels = photos.files(100), photos.samples(math.ceil(seconds))
    flood = photos.samples(math.ceil(FLOOD_A_SECOND_OF_RUN * seconds))
    calm, learning = _predict([other], asked, seconds), []
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(flooded.learn, flood)
        while not (flooded.status().stream.pending or sending.done()):
            time.sleep(POLL_SECONDS)
        beside = _predict([other], asked, seconds / 2)
        for sample in labels:
            time.sleep(LABEL_PAUSE_SECONDS)
            learning.append(lap(partial(_learn, other, sample)))
        sending.result()
    name = "A prediction beside another project's flood of labels, median"
    yield at_most(2, name, "ms", 1000 * median(beside), "With no flood", 1000 * median(calm))
    yield at_most(1, "The slowest label beside that flood", "s", max(learning), "The limit", 1)


def _taught(url: str, name: str, samples: list[Sample]) -> Client:
    client = Client(url, project=name)
    client.projects.create(name)
    client.learn(samples)
    client.wait()
    return client


def _learn(client: Client, sample: Sample) -> None:
    """Until a prediction reflects it."""
    client.learn([sample])
    while client.status().stream.pending:
        time.sleep(POLL_SECONDS / 10)
    client.predict(sample.image)


def _predict(clients: list[Client], images: list[bytes], seconds: float) -> list[float]:
    laps, end = list[float](), time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(THINK_SECONDS)
        laps.append(lap(partial(clients[len(laps) % len(clients)].predict, random.choice(images))))
    return laps


def _settled_gigabytes(in_use: list[Client], images: list[bytes], pid: int) -> float:
    """The peak, once the projects that are not in use have been unloaded."""
    _predict(in_use, images, 1.5 * CROWDED_SECONDS)
    with PeakMemory(pid) as peak:
        _predict(in_use, images, CROWDED_SECONDS)
    return peak.gigabytes
