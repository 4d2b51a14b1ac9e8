"""Predictions with a network that costs next to nothing, which is what a GPU would see."""

import base64
import json
from collections.abc import Iterator

from dualnet.client import Client
from dualnet_bench.speed import load
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rows import Row, at_least

VARIABLES = {"DUALNET_BACKBONE": "mlp", "DUALNET_WIDTH": "8", "DUALNET_GATES": "none"}
CLIENTS, BATCH, BATCH_CLIENTS = 64, 64, 3


def measure(url: str, seconds: float) -> Iterator[Row]:
    """The service must be new, and have been started with the `VARIABLES`."""
    photos, url, root = Photos(), f"{url}/predict", url
    with Client(root) as client:
        client.pause()
        client.learn(photos.samples(64))
        client.wait()
    files = photos.files(BATCH)
    load.requests_a_second(url, files, CLIENTS, seconds / 4)
    singly = load.requests_a_second(url, files, CLIENTS, seconds / 2)
    yield at_least(
        1, f"With no network, singly from {CLIENTS} clients", "1/s", singly, "The goal", 800
    )
    body = json.dumps({"images": [base64.b64encode(each).decode() for each in files]}).encode()
    rate = BATCH * load.requests_a_second(url, [body], BATCH_CLIENTS, seconds / 2)
    yield at_least(1, f"With no network, {BATCH} to a request", "1/s", rate, "The goal", 1500)
