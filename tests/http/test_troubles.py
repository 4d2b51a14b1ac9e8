"""What the service does, and says, when a learner is starved or cannot start."""

import dataclasses
import errno
import os

import pytest
import torch

from dualnet.client import waiting
from dualnet.errors import UnavailableError
from dualnet.files import checkpoints
from dualnet.files.backup_reader import Backup
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.starvation import Starvation
from dualnet_fast import project as fast_project
from dualnet_fast.training.learner import FastLearner
from dualnet_slow import project as slow_project
from dualnet_slow.learner import SlowLearner
from tests.http.support import Gate, client_here
from tests.service.support import names
from tests.support import CPU, eventually, pictures

ALWAYS = property(lambda _: True, lambda *_: None)


def test_checkpoints_pins_and_backups_go_on_while_training_is_starved(tmp_path, monkeypatch):
    for module in (fast_project, slow_project):
        monkeypatch.setattr(module, "REQUEST_PATIENCE", 0.1)
    with (
        client_here(tmp_path, checkpoint_seconds=0.5) as client,
        Gate(FastLearner, "step") as fast,
        Gate(SlowLearner, "step") as slow,
    ):
        client.learn(pictures("red", 20))
        eventually(lambda: fast.calls and slow.calls)
        saved = set(tmp_path.glob("model/fast/0*"))
        client.learn(pictures("blue", 20))
        client.wait()
        assert names(client, "red", "blue") == ("red", "blue")
        eventually(lambda: set(tmp_path.glob("model/fast/0*")) - saved)
        assert client.pin().pinned
        with (tmp_path / "backup.zip").open("wb") as file:
            client.backup(file)
        Backup(tmp_path / "backup.zip")

        monkeypatch.setattr(Starvation, "is_starved", ALWAYS, raising=False)
        eventually(lambda: sum("no processor" in each for each in client.status().warnings) == 2)


def test_a_checkpoint_that_cannot_be_read_is_reported_and_costs_nothing(tmp_path, monkeypatch):
    def fail(path):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with client_here(tmp_path) as client:
        client.learn(pictures("red", 20))
        pinned = client.pin().pinned
    files = set(tmp_path.glob("model/**/*"))

    monkeypatch.setattr(waiting, "START_PATIENCE", 0.5)
    with monkeypatch.context() as disk:
        disk.setattr(checkpoints, "_read", fail)
        with client_here(tmp_path, ready=False) as client:
            eventually(lambda: client.status().fast.start_error)
            assert not client.status().settled
            client.learn(pictures("blue", 20))
            warnings = []
            with pytest.raises(UnavailableError, match=r"cannot start.*Input/output error"):
                client.wait(warn=warnings.append)
            assert any("The fast learner cannot start" in each for each in warnings)
            assert set(tmp_path.glob("model/**/*")) == files

            disk.undo()
            eventually(lambda: not client.status().warnings)
            client.wait()
            assert client.status().classes == {"blue": 20, "red": 20}
            assert client.versions().pinned == pinned


def test_both_learners_halve_their_batches_until_the_gpu_has_room(tmp_path, monkeypatch):
    def with_room_for_eight(see):
        def limited(self, images, *rest):
            if len(images) > 8:
                raise torch.OutOfMemoryError
            return see(self, images, *rest)

        return limited

    for kind, name in [(FastLearner, "_see_distorted"), (SlowLearner, "_see_twice")]:
        monkeypatch.setattr(kind, name, with_room_for_eight(getattr(kind, name)))
    monkeypatch.setattr(Hardware, "of", lambda *_: dataclasses.replace(CPU, loaders=2))
    with client_here(tmp_path, slow_batch=32) as client:
        client.learn(pictures("red", 30) + pictures("blue", 30))
        eventually(lambda: (it := client.status()).slow.steps > 2 and not it.fast.backlog)
        assert client.status().fast.steps > 2
        assert names(client, "red", "blue") == ("red", "blue")
