"""Overload is shed, and small requests keep their turn. Gates stand in for slow work."""

import contextlib
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
import pytest

from dualnet.runtime.cpu import count_cores
from dualnet.runtime.ports import LOOPBACK
from dualnet.runtime.priority import Role, this_thread
from dualnet.serving.model import ServedModel
from dualnet.stores import connect
from dualnet_gateway.service import admission, ingest
from tests.http.support import Gate
from tests.http.test_metrics import scrape
from tests.service.faults import frozen
from tests.support import encode, eventually, picture, pictures

IMAGE = picture("red", 999)
HUGE = encode(np.zeros((2100, 2100, 3), np.uint8))


@pytest.fixture(autouse=True)
def _taught(client):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    client.wait()


@contextlib.contextmanager
def unanswered(service, count, request, body=b""):
    """Connections that have each sent the request. They hang up at the end."""
    address = LOOPBACK, httpx.URL(service.url).port
    head = b"%b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (request, len(body))
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(count)]
        for each in connections:
            each.sendall(head + body)
        yield connections


def assert_predicts(http):
    assert http.post("/predict", content=IMAGE).json()["label"] == "red"


def test_overload_is_refused_at_once_and_abandoned_work_is_dropped(service, http, monkeypatch):
    monkeypatch.setattr(admission, "MOST_IMAGES", admission.BURST.images)
    asked = admission.BURST.images + 20

    def ended():
        counts = scrape(http).items()
        return sum(n for key, n in counts if key[0].endswith("_total") and "/predict" in key)

    with Gate(ServedModel, "predict") as gate:
        before = ended()
        with unanswered(service, asked, b"POST /predict", IMAGE) as connections:
            eventually(lambda: len(select.select(connections, [], [], 0)[0]) == 20)
            for refused in select.select(connections, [], [], 0)[0]:
                head = refused.recv(1000).lower()
                assert head.startswith(b"http/1.1 503")
                assert b"retry-after: " in head
            eventually(lambda: gate.calls)
        eventually(lambda: ended() == before + asked)
        begun = len(gate.calls)
        assert begun <= 1 + count_cores()  # One pass on each of the engine's threads.
        gate.open()
        assert_predicts(http)
        assert len(gate.calls) == begun + 1


def test_a_small_prediction_passes_a_large_one(http):
    def is_large(model, images, *_):
        return this_thread.role is Role.WORKER

    with ThreadPoolExecutor() as pool, Gate(ServedModel, "predict", is_large) as gate:
        large = pool.submit(http.post, "/predict", files=[("image", IMAGE)] * 50)
        eventually(lambda: gate.calls)
        assert_predicts(http)
    assert len(large.result().json()["predictions"]) == 50


@pytest.mark.parametrize("path", [b"/stream", b"/predict"])
def test_a_small_prediction_passes_huge_images(service, http, path):
    with (
        Gate(ingest, "to_square", lambda image, *_: image == HUGE) as gate,
        unanswered(service, 12, b"POST " + path, HUGE),
    ):
        eventually(lambda: gate.calls)
        assert_predicts(http)


def test_a_prediction_passes_all_that_wait_for_a_frozen_store(service, http):
    store = psutil.Process(connect(service.settings.redis_url).info()["process_id"])
    with frozen(store), unanswered(service, 50, b"GET /classes") as waiting:
        assert_predicts(http)
        assert select.select(waiting, [], [], 0)[0] == []
