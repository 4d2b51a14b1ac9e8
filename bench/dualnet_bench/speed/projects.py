"""The rows about projects: their memory, and what one feels of another. The service must be new."""

import math
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import psutil

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.engine.registry import CROWDED_SECONDS
from dualnet_bench.growth import Restartable
from dualnet_bench.memory import PeakMemory
from dualnet_bench.speed.live import LABEL_PAUSE_SECONDS, POLL_SECONDS, THINK_SECONDS
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rows import Row, at_least, at_most
from dualnet_bench.speed.timing import lap

BUSY, BUSY_LABELS = 10, 64
IDLE, IDLE_LABELS = 100, 2
SMALL, SMALL_LABELS, SETTLE_SECONDS = 30, 6, 10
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


def measure_small(service: Restartable, folder: Path) -> Iterator[Row]:
    """Many projects with a few labels each."""

    def threads() -> int:
        family = psutil.Process(service.pid).children(recursive=True)
        return sum(each.num_threads() for each in family)

    def is_refused(client: Client) -> bool:
        url = f"{service.url}/projects/{client.status().project}/predict"
        return not httpx.post(url, content=image, timeout=120, trust_env=False).is_success

    photos, [image] = Photos(), Photos().files(1)
    service.start()
    with Client(service.url) as default:  # Pools start their threads at their first use.
        default.pause()
        default.learn(photos.samples(SMALL_LABELS))
        default.wait()
        default.predict(image)
        time.sleep(SETTLE_SECONDS)
    before, size = threads(), _gigabytes_in(folder)
    clients = [
        _taught(service.url, f"small-{at}", photos.samples(SMALL_LABELS)) for at in range(SMALL)
    ]
    name = f"{SMALL} projects of {SMALL_LABELS} labels"
    yield at_most(1, f"Threads with {name}", "threads", threads(), "With none", before)
    service.stop()
    yield at_most(
        1, f"The disk that {name} add", "GB", _gigabytes_in(folder) - size, "The limit", 1
    )
    service.start()
    with ThreadPoolExecutor(SMALL) as pool:
        answered = SMALL - sum(pool.map(is_refused, clients))
    yield at_least(
        1, "Their first predictions at once, after a restart", "answers", answered, "All", SMALL
    )
    for each in clients:
        each.close()


def _gigabytes_in(folder: Path) -> float:
    """A file with several links counts once."""
    files = (each.stat() for each in folder.rglob("*") if each.is_file())
    return sum({each.st_ino: each.st_size for each in files}.values()) / 1e9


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
