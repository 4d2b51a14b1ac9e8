"""An answer reflects the changes before it, or says how many it lacks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dualnet import Client
from dualnet.client.own_writes import OwnWrites
from dualnet.engine import answering
from dualnet_fast.index.recorder import Recorder
from tests.http.support import Gate
from tests.service.support import empty, names
from tests.support import eventually, picture, pictures


@pytest.fixture(autouse=True)
def ids(client, monkeypatch):
    monkeypatch.setattr(answering, "WAIT_SECONDS", 60)  # A busy machine must not decide.
    empty(client)
    results = client.learn(pictures("red", 50) + pictures("blue", 9)).results
    client.wait()
    return [each.id for each in results[:50]]


def asked(http, colour):
    answer = http.post("/predict", content=picture(colour, 999)).json()
    return answer["label"], answer["pending"]


def test_labels_and_corrections_are_in_the_next_answer_to_anyone(client, http, ids):
    client.learn(pictures("green", 5))
    assert asked(http, "green") == ("green", 0)
    client.label_all(ids, "rouge")
    assert asked(http, "red") == ("rouge", 0)
    client.reset()
    assert asked(http, "red") == ("rouge", 0)


def test_a_late_answer_is_marked_and_the_writer_waits(service, client, http, ids, monkeypatch):
    monkeypatch.setattr(answering, "WAIT_SECONDS", 0.1)
    with ThreadPoolExecutor() as pool, Gate(Recorder, "apply"), Gate(OwnWrites, "_wait") as waits:
        client.label_all(ids, "rouge")
        assert asked(http, "red") == ("red", 1)
        with Client(service.url) as other:
            assert names(other, "red") == ("red",)
        own = pool.submit(names, client, "red")
        eventually(lambda: waits.calls)
    assert own.result() == ("rouge",)
