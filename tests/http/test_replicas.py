"""Replicas answer as the fast learner would, and go on without it."""

import contextlib
import threading
from unittest import mock

import pytest
from redis.exceptions import OutOfMemoryError

from dualnet import Client
from dualnet.errors import ServiceError
from dualnet.names import digest_of
from dualnet.stores import connect, model_log
from dualnet_fast.actor import FastLearnerActor
from dualnet_fast.feed import Feed
from tests.http.support import Gate, client_here, service_here
from tests.service.support import names
from tests.support import eventually, picture, pictures, save_timm

PROBES = [picture(colour, 999) for colour in ("red", "green", "blue", "grey")]
STILL = {"predictors": 2, "slow_learning": False, "promotion_interval": 10**6}


def fast_learner_is_down():
    return mock.patch.object(FastLearnerActor, "predict", side_effect=ConnectionError)


def assert_replicas_agree(client, **options):
    """With no fast learner to pass the request to."""
    client.wait()
    expected = client.predict(PROBES, version="current", **options)
    with fast_learner_is_down():
        for ours, theirs in zip(client.predict(PROBES, **options), expected, strict=True):
            assert (ours.label, ours.revision) == (theirs.label, theirs.revision)
            assert ours.confidence == pytest.approx(theirs.confidence, abs=1e-3)
            assert ours.novelty == pytest.approx(theirs.novelty, abs=0.01)


def test_replicas_follow_every_kind_of_change(tmp_path, monkeypatch):
    monkeypatch.setattr(model_log, "PART_BYTES", 5000)
    save_timm(tmp_path / "teacher", "test_resnet")
    teacher = {
        "slow_learning": True,
        "teacher": str(tmp_path / "teacher"),
        "teacher_image_size": 32,
    }
    with client_here(tmp_path / "data", **STILL | teacher | {"slow_cpu_share": 0.5}) as client:
        with fast_learner_is_down():
            assert client.predict(PROBES[0]).label is None
            for colour in ("red", "green", "blue"):
                client.learn(pictures(colour, 1))
                assert names(client, colour) == (colour,)
        for colour in ("red", "green", "blue"):
            client.learn(pictures(colour, 12) + pictures(colour, 5, start=12, labeled=False))
        eventually(lambda: client.status().fast.guesses.count == 15)
        client.pause()
        assert_replicas_agree(client, explain=True)

        client.pin()
        client.rename_class("red", "crimson")
        client.delete(digest_of(picture("green")))
        client.wait()
        with fast_learner_is_down():
            assert names(client, "red") == ("red",)
            client.unpin()
            assert names(client, "red") == ("crimson",)
            with pytest.raises(ServiceError, match="No labelled sample has the task"):
                client.predict(PROBES, task="sorting")
        client.delete_class("blue")
        client.reset()
        client.wait()
        with fast_learner_is_down():
            assert {each.label for each in client.predict(PROBES[0]).top} == {"crimson", "green"}


def test_replicas_follow_a_trained_head(tmp_path):
    with client_here(tmp_path, **STILL, preset="paper", rehearsals=0) as client:
        client.learn(pictures("red", 20) + pictures("blue", 20))
        assert_replicas_agree(client)


def test_what_replicas_see_reaches_the_drift_monitor_and_the_status(tmp_path):
    with client_here(tmp_path, **STILL) as client:
        client.learn(pictures("red", 30) + pictures("green", 30))
        client.wait()
        with fast_learner_is_down():
            client.predict([picture("blue", seed) for seed in range(100)])
        assert eventually(lambda: (it := client.status()).unknown_share == 1 and it).drift
        eventually(lambda: sum(each.images for each in client.status().predictors) == 100)
        assert client.embed(PROBES).shape[0] == len(PROBES)


def test_a_replica_that_may_lag_answers_only_if_nothing_else_can(tmp_path):
    with client_here(tmp_path, **STILL) as client:
        client.learn(pictures("red", 5) + pictures("green", 5))
        client.wait()
        with Gate(model_log.LogReader, "read") as turns:
            client.learn(pictures("blue", 5))
            eventually(lambda: len(turns.calls) == 2)
            client.wait()
            assert names(client, "blue") == ("blue",)
            with fast_learner_is_down():
                assert names(client, "red", "blue") in [("red", "red"), ("red", "green")]
        with fast_learner_is_down():
            assert names(client, "blue") == ("blue",)


def test_the_log_is_bounded_and_is_written_again_when_redis_loses_it(tmp_path):
    with service_here(tmp_path, **STILL) as service, Client(service.url) as client:
        redis = connect(service.settings.volatile_redis_url)
        client.learn(pictures("red", 5))
        assert_replicas_agree(client)
        redis.flushall()
        client.learn(pictures("blue", 200))
        assert_replicas_agree(client)
        [key], lengths = redis.keys("*:log"), [0]
        for old, new in 20 * [("blue", "navy"), ("navy", "blue")]:
            client.rename_class(old, new)
            client.wait()
            lengths.append(redis.xlen(key))
            if lengths[-1] < lengths[-2]:
                break
        assert lengths[-1] < lengths[-2]
        assert_replicas_agree(client)


def test_a_fast_learner_that_is_catching_up_takes_no_label_from_the_replicas(
    tmp_path, redis, redis_url
):
    def held_back(feed):
        while not may_follow.is_set():
            yield 0.05
        return (yield from apply_next(feed))

    may_follow, apply_next = threading.Event(), Feed.apply_next
    given = STILL | {"redis_url": redis_url.get_secret_value()}
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch("dualnet_fast.project.FastProject.close"))
        client = stack.enter_context(client_here(tmp_path, **given))
        client.learn(pictures("red", 10) + pictures("blue", 10))
        client.wait()
    with mock.patch.object(Feed, "apply_next", held_back), client_here(tmp_path, **given) as client:
        assert client.status().stream.pending == 20
        assert names(client, "red", "blue") == ("red", "blue")
        client.pin()
        assert names(client, "red") == (None,)
        client.unpin()
        may_follow.set()
        assert_replicas_agree(client)


def test_replicas_stand_back_while_the_log_cannot_be_written(tmp_path):
    with client_here(tmp_path, **STILL) as client:
        client.learn(pictures("red", 5) + pictures("blue", 5))
        client.wait()
        client.pin()
        client.rename_class("red", "crimson")
        client.wait()
        with mock.patch.object(model_log.LogWriter, "append", side_effect=OutOfMemoryError):
            client.unpin()
            assert names(client, "red") == ("crimson",)
