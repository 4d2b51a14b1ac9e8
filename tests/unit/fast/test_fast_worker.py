"""What the fast learner's worker makes of its checkpoints, with its loops turned by hand."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch

from dualnet.engine.engine import Engine
from dualnet.errors import UnavailableError
from dualnet.files import model_folder
from dualnet.runtime.runner import HandOver
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.encoder import Encoder
from dualnet.settings import Settings
from dualnet.stores.samples import SampleStore
from dualnet_fast import backbone_migration
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.worker import FastWorker
from tests.service.faults import frozen
from tests.support import CPU, TINY, picture
from tests.unit.stores.support import Store
from tests.unit.support import SCORES


@pytest.fixture
def store(redis, tmp_path):
    store = Store(redis, tmp_path)
    for colour in ("red", "blue"):
        store.add(colour, picture(colour), colour)
    return store


@pytest.fixture
def start(tmp_path, redis_url):
    def start(**changes):
        urls = {"redis_url": redis_url, "volatile_redis_url": redis_url}
        worker = FastWorker(
            model_folder.prepare(Settings(**TINY | changes, **urls, data_dir=tmp_path)),
            Engine(CPU),
        )
        worker.feed.turn()
        return worker

    yield start
    torch.set_num_threads(1)


@contextlib.contextmanager
def starved(worker):
    """Its training thread is in the middle of a step."""
    with ThreadPoolExecutor(1) as thread:
        step = worker._training.paused(0)
        assert thread.submit(step.__enter__).result()
        yield
        thread.submit(step.__exit__, None, None, None).result()


def test_a_pin_and_a_checkpoint_need_nothing_of_training(store, start):
    worker = start()
    with starved(worker):
        worker.steering.pin("current")
    worker.close(keep=False)
    resumed = start()
    assert resumed.classifier.index.published.pinned.revision == worker.classifier.model.revision
    resumed.classifier.work()
    resumed.close(keep=False)
    assert {each.id for each in resumed.classifier.learner.memory} == {"red", "blue"}


def test_a_pin_that_cannot_be_saved_does_not_happen(store, start, tmp_path):
    worker = start()
    (tmp_path / "model" / "fast" / "draft").touch()
    with pytest.raises(UnavailableError, match="Cannot write"):
        worker.steering.pin("current")
    worker.close(keep=False)
    assert worker.classifier.versions().pinned is None


def test_only_a_reset_deletes_versions(store, start, tmp_path):
    worker = start()
    first = worker.classifier.model.encoder
    winner = Candidate(Encoder(first.network, 2, first.untrained), worker.classifier.index.embedder)
    worker.classifier.index.promote(winner, SCORES, read=0)
    versions = worker.classifier.versions()
    worker.close(keep=True)
    for manifest in tmp_path.glob("model/fast/*/manifest.json"):
        manifest.write_text("damaged")

    resumed = start()
    assert resumed.classifier.versions() == versions
    assert resumed.classifier.index.published.classes == {"blue": 1, "red": 1}
    resumed.persistence.reset()
    with pytest.raises(UnavailableError, match="being reset"):
        resumed.checkpoint()
    resumed.close(keep=True)
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["model.json"]


def test_a_prediction_stops_waiting_for_labels_that_a_frozen_store_holds_back(redis, store, start):
    worker = start()
    store.edits.label("red", "blue")
    with ThreadPoolExecutor(1) as thread, frozen(psutil.Process(redis.info()["process_id"])):
        thread.submit(worker.feed.turn)
        asking = worker.predictions.predict(
            [Picture(None, picture("red"))], Query(after=store.last_event)
        )
        [answer] = asyncio.run(asyncio.wait_for(asking, 60))
    assert (answer.label, answer.pending) == ("red", 1)
    worker.close(keep=False)


def test_an_old_copy_of_the_model_hears_of_deletions_whose_events_are_gone(redis, store, start):
    start().close(keep=True)
    store.edits.delete("red")
    SampleStore(redis).trim_events(through=store.last_event)
    resumed = start()
    resumed.close(keep=False)
    assert resumed.classifier.index.published.classes == {"blue": 1}


def test_a_next_model_with_a_smaller_table_ends_and_its_early_checkpoint_loses_no_label(
    store, start, tmp_path, monkeypatch
):
    monkeypatch.setattr(backbone_migration, "CHUNK", 1)
    for at in (1, 2):
        store.add(f"red-{at}", picture("red", at), "red")
    start().close(keep=True)
    changes = {"image_size": 40, "max_table_rows": 3, "max_held_out": 1}
    worker = start(**changes)
    worker._migration.turn()
    worker._migration.save_changes()
    with pytest.raises(HandOver):
        [worker._migration.turn() for _ in range(9)]
    with pytest.raises(UnavailableError, match="being replaced"):
        worker.steering.roll_back("v1")
    worker.close(keep=False)
    max(tmp_path.glob("next-model-*/model/fast/*/manifest.json")).write_text("damaged")
    resumed = start(**changes)
    resumed.close(keep=False)
    assert resumed.classifier.index.published.classes == {"blue": 1, "red": 3}
    assert not resumed.classifier.model.encoder.is_trained


def test_training_goes_on_while_redis_refuses_snapshots(store, start, redis):
    worker = start(exchange_seconds=1e-6)
    redis.execute_command("ACL SETUSER default -rename")
    try:
        for _ in range(3):
            worker._training.loop.turn()
    finally:
        redis.execute_command("ACL SETUSER default +rename")
    worker.close(keep=False)
    assert worker.classifier.learner.steps == 3
