"""Answers hold still."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.support import empty
from tests.support import picture, pictures

PROBES = [picture(colour, 999) for colour in ("red", "green", "blue", "grey")]


@pytest.fixture
def client(client):
    empty(client)
    return client


def test_limits_are_fitted_when_wait_returns(client):
    client.learn(pictures("red", 100))
    client.wait()
    red, *others = client.predict(PROBES)
    assert red.novelty < 1
    assert [each.unknown for each in others] == [True] * 3


def test_the_status_names_the_revision_that_answers_and_a_label_changes_it(client):
    revisions = []
    for colour in ("red", "green", "blue"):
        client.learn(pictures(colour, 25))
        client.wait()
        status = client.status()
        assert status.settled
        assert {each.revision for each in client.predict(PROBES)} == {status.revision}
        revisions.append(status.revision)
    assert len(set(revisions)) == 3


def test_one_image_has_one_answer_under_one_revision_while_labels_change(client):
    client.learn([each.image for each in pictures("red", 200)], "cat")
    client.learn([each.image for each in pictures("blue", 200)], "dog")
    client.wait()
    is_over = threading.Event()

    def ask():
        return [client.predict(PROBES[0]) for _ in iter(is_over.is_set, True)]

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask) for _ in range(2)]
        try:
            for seed, names in enumerate([("cat", "kitten"), ("kitten", "cat")] * 2):
                client.rename_class(*names)
                client.learn(pictures("green", 10, 10 * seed))
                client.wait()
        finally:
            is_over.set()
    answers = {}
    for each in itertools.chain(*(asker.result() for asker in askers)):
        assert each.label in ("cat", "kitten")
        answer = each.label, each.unknown, each.confidence, each.novelty
        assert answers.setdefault(each.revision, answer) == pytest.approx(answer, abs=0.02)
    assert len(answers) > 1


def test_unknown_and_quality_keep_to_a_task(client):
    for start in (0, 20):
        client.learn(pictures("red", 20, start) + pictures("green", 20, start))
        client.learn(pictures("blue", 20, start), task="tyres")
        client.wait()
    assert not client.predict(PROBES[0]).unknown
    tile, _, tyre, _ = client.predict(PROBES, task="tyres")
    assert (tile.label, tile.unknown, tyre.label, tyre.unknown) == ("blue", True, "blue", False)
    assert client.quality("tyres").per_class.keys() == {"blue"}
    assert client.quality().per_class.keys() == {"red", "green", "blue"}
