"""Starting a used data folder with another backbone or image size."""

import io
from unittest import mock

import httpx

from dualnet import Client, Sample
from dualnet.files import backup
from dualnet_fast.backbone_migration import BackboneMigration
from dualnet_fast.classifier import Classifier
from dualnet_fast.export import answering_model
from dualnet_fast.index.recorder import Recorder
from tests.http.support import Gate, client_here, service_here
from tests.support import eventually, picture, pictures, save_timm

UNTRAINED = {"promotion_interval": 10**6}


def taught(folder, **settings):
    with client_here(folder, **settings) as client:
        client.learn(pictures("red", 20) + pictures("green", 20))
        client.learn([Sample(picture("blue", seed), "red", f"b{seed}") for seed in range(3)])
        client.wait()
        return client.status()


def test_the_old_model_answers_until_the_new_one_has_every_change(tmp_path):
    folder, old = tmp_path / "data", taught(tmp_path / "data", **UNTRAINED)
    save_timm(tmp_path / "resnet", "test_resnet")
    began, step = [], BackboneMigration.step
    with (
        mock.patch.object(BackboneMigration, "step", lambda it: step(it) if began else 0.05),
        service_here(folder, backbone=str(tmp_path / "resnet"), **UNTRAINED) as service,
        Client(service.url) as client,
    ):
        assert client.pin().pinned == old.model_version
        began.append(True)
        eventually(lambda: client.status().fast.next_model.learned == 43)
        client.delete("b0")
        client.label("b1", "blue")
        client.rename_class("green", "lime")
        client.learn(pictures("yellow", 20))
        client.wait()
        eventually(lambda: "waits for the pin" in "".join(client.status().warnings))
        download = io.BytesIO()
        client.download_model(download)
        exported = answering_model(backup.read_model(download, tmp_path / "export"))
        assert exported.version == old.model_version
        scored = client.quality().count
        client.unpin()

        def new_answer():
            reply = httpx.post(f"{service.url}/predict", files={"image": picture("green", 99)})
            return reply.raise_for_status().json()["model_version"].startswith("v2-") and reply

        assert eventually(new_answer, pause=0).json()["label"] == "lime"
        status = client.status()
        assert status.classes == {"blue": 1, "lime": 20, "red": 21, "yellow": 20}
        assert (status.fast.next_model, status.fast.promotions) == (None, 0)
        assert client.quality().count == scored
        eventually(lambda: (it := client.status()).fast.slow_snapshot and it.fast.steps)

    with client_here(folder, **UNTRAINED) as client:  # These settings name the old backbone.
        eventually(lambda: not client.status().fast.next_model)
        assert client.status().model_version == old.model_version
        assert client.status().classes == status.classes


def test_a_failure_is_reported_and_the_next_start_goes_on_from_there(tmp_path, monkeypatch):
    old, changed = taught(tmp_path, serving="latest"), {"serving": "latest", "image_size": 40}
    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "catch_up", lambda _: [][0])
        with client_here(tmp_path, **changed) as client:
            eventually(lambda: "IndexError" in "".join(client.status().warnings))
            assert client.predict(picture("green", 99)).label
    with Gate(Recorder, "embed") as looks, client_here(tmp_path, **changed) as client:
        looks.open()
        status = eventually(lambda: not (it := client.status()).fast.next_model and it)
        assert (status.classes, status.stream.pending) == (old.classes, 0)
        assert not any(samples for _, _, samples, *_ in looks.calls)
        assert '"image_size": 40' in (tmp_path / "model" / "model.json").read_text()
