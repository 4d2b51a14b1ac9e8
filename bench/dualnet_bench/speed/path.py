"""Predictions where the network is not the limit: it costs next to nothing, or has a GPU."""

import base64
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from dualnet.client import Client
from dualnet.runtime.cpu import count_cores
from dualnet_bench.speed import load
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rows import Row, at_least

VARIABLES = {"DUALNET_BACKBONE": "mlp", "DUALNET_WIDTH": "8", "DUALNET_GATES": "none"}
CLIENTS, BATCH, BATCH_CLIENTS = 64, 64, 3
CORES_A_GATEWAY = 3


def measure(url: str, seconds: float) -> Iterator[Row]:
    """The service must be new, and have been started with the `VARIABLES`."""
    files, url = _teach(url), f"{url}/predict"
    load.requests_a_second(url, files, CLIENTS, seconds / 4)
    singly = load.requests_a_second(url, files, CLIENTS, seconds / 2)
    yield at_least(
        1, f"With no network, singly from {CLIENTS} clients", "1/s", singly, "The goal", 800
    )
    rate = _in_batches(url, files, seconds / 2)
    yield at_least(1, f"With no network, {BATCH} to a request", "1/s", rate, "The goal", 1500)


def count_gateways() -> int:
    return max(2, count_cores() // CORES_A_GATEWAY)


def peak(url: str, seconds: float) -> Row:
    """The service must be new, and have `count_gateways` gateways, on the ports from its own on."""
    files, (host, _, port) = _teach(url), url.rpartition(":")
    urls = [f"{host}:{int(port) + number}/predict" for number in range(count_gateways())]

    def rate(seconds: float) -> float:
        with ThreadPoolExecutor(len(urls)) as clients:
            return sum(clients.map(lambda it: _in_batches(it, files, seconds), urls))

    rate(seconds / 2)
    name = f"Predictions through {len(urls)} gateways, {BATCH} to a request"
    return at_least(1, name, "1/s", rate(seconds), "The goal", 5000)


def _teach(url: str) -> list[bytes]:
    """Returns other images to ask about."""
    photos = Photos()
    with Client(url) as client:
        client.pause()
        client.learn(photos.samples(64))
        client.wait()
    return photos.files(BATCH)


def _in_batches(url: str, files: list[bytes], seconds: float) -> float:
    body = json.dumps({"images": [base64.b64encode(each).decode() for each in files]}).encode()
    return len(files) * load.requests_a_second(url, [body], BATCH_CLIENTS, seconds)
