"""What a loaded project makes of its checkpoints, with the scheduler stepped by hand."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
import torch

from dualnet.engine.engine import Engine
from dualnet.engine.registry import Reload
from dualnet.engine.scheduler import Lane, Scheduler
from dualnet.engine.streams import Streams
from dualnet.errors import UnavailableError
from dualnet.files import model_folder
from dualnet.runtime.starvation import Starvation
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.encoder import Encoder
from dualnet.settings import Settings
from dualnet.stores.samples import SampleStore
from dualnet_fast import backbone_migration
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.project import FastProject
from tests.service.faults import frozen
from tests.support import CPU, TINY, picture
from tests.unit.model.test_backbones import save_dinov2
from tests.unit.stores.support import Store
from tests.unit.support import SCORES, finish


@pytest.fixture
def store(redis, tmp_path):
    store = Store(redis, tmp_path)
    for colour in ("red", "blue"):
        store.add(colour, picture(colour), colour)
    return store


@pytest.fixture
def start(tmp_path, redis, redis_url):
    def start(has_turn=lambda: True, **changes):
        urls = {"redis_url": redis_url, "volatile_redis_url": redis_url}
        settings = model_folder.prepare(Settings(**TINY | changes, **urls, data_dir=tmp_path))
        process = SimpleNamespace(engine=Engine(CPU), scheduler=(scheduler := Scheduler()))
        process.streams = Streams(redis, scheduler)
        process.registry = SimpleNamespace(starvation=Starvation(None))
        project = FastProject(settings, "", process, has_turn)
        run(project, project.prepare)
        finish(project.feed.apply_next())
        return project

    yield start
    torch.set_num_threads(1)


def run(project, command, *arguments):
    done = project._scheduler.submit(Lane.JOBS, lambda: command(*arguments))
    while not done.done():
        project._scheduler.step(Lane.JOBS)
    return done.result()


def close(project, keep):
    run(project, project.close, keep)


@contextlib.contextmanager
def starved(project):
    """Its training is in the middle of a step."""
    project.training.job.is_running = True
    yield
    project.training.job.is_running = False


def test_a_pin_and_a_checkpoint_need_nothing_of_training(store, start):
    project = start()
    with starved(project):
        run(project, project.pin, "current")
    close(project, keep=False)
    resumed = start()
    assert resumed.classifier.index.published.pinned.revision == project.classifier.model.revision
    resumed.classifier.train()
    close(resumed, keep=False)
    assert {each.id for each in resumed.classifier.learner.memory} == {"red", "blue"}


def test_a_pin_that_cannot_be_saved_does_not_happen(store, start, tmp_path):
    project = start()
    (tmp_path / "model" / "fast" / "draft").touch()
    with pytest.raises(UnavailableError, match="Cannot write"):
        run(project, project.pin, "current")
    close(project, keep=False)
    assert project.classifier.versions().pinned is None


def test_only_a_reset_deletes_versions(store, start, tmp_path):
    project = start()
    first = project.classifier.model.encoder
    winner = Candidate(
        Encoder(first.network, 2, first.untrained), project.classifier.index.embedder
    )
    project.classifier.index.promote(winner, SCORES, read=0)
    versions = project.classifier.versions()
    close(project, keep=True)
    for manifest in tmp_path.glob("model/fast/*/manifest.json"):
        manifest.write_text("damaged")

    resumed = start()
    assert resumed.classifier.versions() == versions
    assert resumed.classifier.index.published.classes == {"blue": 1, "red": 1}
    resumed.persistence.reset()
    with pytest.raises(UnavailableError, match="being reset"):
        run(resumed, resumed.checkpoint)
    close(resumed, keep=True)
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["model.json"]


def test_a_prediction_stops_waiting_for_labels_that_a_frozen_store_holds_back(redis, store, start):
    project = start()
    store.edits.label("red", "blue")
    with ThreadPoolExecutor(1) as thread, frozen(psutil.Process(redis.info()["process_id"])):
        thread.submit(finish, project.feed.apply_next())
        asking = project.predictions.predict(
            [Picture(None, picture("red"))], Query(after=store.last_event)
        )
        [answer] = asyncio.run(asyncio.wait_for(asking, 60))
    assert (answer.label, answer.pending) == ("red", 1)
    close(project, keep=False)


def test_an_old_copy_of_the_model_hears_of_deletions_whose_events_are_gone(redis, store, start):
    close(start(), keep=True)
    store.edits.delete("red")
    SampleStore(redis).trim_events(through=store.last_event)
    resumed = start()
    close(resumed, keep=False)
    assert resumed.classifier.index.published.classes == {"blue": 1}


def test_a_next_model_with_a_smaller_table_ends_and_its_early_checkpoint_loses_no_label(
    store, start, tmp_path, monkeypatch
):
    monkeypatch.setattr(backbone_migration, "CHUNK", 1)
    for at in (1, 2):
        store.add(f"red-{at}", picture("red", at), "red")
    close(start(), keep=True)
    changes = {"image_size": 40, "max_table_rows": 3, "max_held_out": 1}
    project = start(**changes)
    project._migration.step()
    project._migration.save_changes()
    with pytest.raises(Reload):
        [project._migration.step() for _ in range(9)]
    with pytest.raises(UnavailableError, match="being replaced"):
        run(project, project.roll_back, "v1")
    close(project, keep=False)
    max(tmp_path.glob("next-model-*/model/fast/*/manifest.json")).write_text("damaged")
    resumed = start(**changes)
    close(resumed, keep=False)
    assert resumed.classifier.index.published.classes == {"blue": 1, "red": 3}
    assert not resumed.classifier.model.encoder.is_trained


def test_training_goes_on_while_redis_refuses_snapshots(store, start, redis):
    project = start(exchange_seconds=1e-6)
    redis.execute_command("ACL SETUSER default -rename")
    try:
        for _ in range(3):
            project.training.job.work()
    finally:
        redis.execute_command("ACL SETUSER default +rename")
    close(project, keep=False)
    assert project.classifier.learner.steps == 3


def test_between_turns_training_is_only_on_disk_and_loses_nothing(store, start):
    turn = SimpleNamespace(is_ours=True)
    project = start(lambda: turn.is_ours)
    project.training.job.work()
    weights = {
        name: it.clone() for name, it in project.classifier.learner.network.learned().items()
    }
    turn.is_ours = False
    run(project, project.training._follow_turn)
    assert project.classifier.trainer is None

    store.add("green", picture("green"), "green")
    finish(project.feed.apply_next())
    close(project, keep=True)
    resumed = start(lambda: turn.is_ours)
    assert resumed.training.status().items() >= {"steps": 1, "backlog": 1}.items()
    turn.is_ours = True
    run(resumed, resumed.training._follow_turn)
    torch.testing.assert_close(resumed.classifier.learner.network.learned(), weights)
    resumed.training.job.work()
    assert {each.id for each in resumed.classifier.learner.memory} == {"red", "blue", "green"}


def test_training_whose_checkpoints_are_lost_between_turns_learns_every_label(
    store, start, tmp_path
):
    (project := start()).training.job.work()
    close(project, keep=True)
    turn = SimpleNamespace(is_ours=False)
    resumed = start(lambda: turn.is_ours)
    for manifest in tmp_path.glob("model/fast/*/manifest.json"):
        manifest.write_text("damaged")
    turn.is_ours = True
    run(resumed, resumed.training._follow_turn)
    resumed.training.job.work()
    assert {each.id for each in resumed.classifier.learner.memory} == {"red", "blue"}


def test_a_project_that_has_never_trained_stores_none_of_its_backbone(store, start, tmp_path):
    save_dinov2(tmp_path / "dino")
    settings = {"backbone": str(tmp_path / "dino"), "image_size": 28, "teacher": ""}
    close(project := start(lambda: False, **settings), keep=True)
    assert "backbone." not in max(tmp_path.glob("model/fast/*/manifest.json")).read_text()
    resumed = start(lambda: False, **settings).classifier.model
    assert resumed.revision == project.classifier.model.revision
    assert resumed.encoder.network is resumed.encoder.untrained
