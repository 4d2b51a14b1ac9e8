"""A project has one scale for images of over 8 bits."""

import numpy as np
import pytest

import dualnet
from dualnet import Client
from dualnet.errors import ServiceError
from tests.http.camera.support import Watcher
from tests.http.support import client_here
from tests.service.support import dualnet as command
from tests.support import encode, eventually

RAMP = np.linspace(0, 1, 1024).reshape(32, 32)


def frame(peak):
    return (RAMP * peak).astype(np.uint16)


def test_the_first_frames_fix_the_scale_for_cameras_exports_and_later_starts(tmp_path):
    with client_here(tmp_path / "data", precision="fp32") as client:
        client.learn([frame(4000), frame(4000).T], ["down", "across"])
        assert client.settings()["pixel_range"] == [0, 4095]
        assert client.cameras.report("yard", [], None).pixel_range == (0, 4095)
        bright, clipped = frame(4600), frame(4600).clip(max=4095)
        np.testing.assert_allclose(client.embed(bright), client.embed(clipped), atol=1e-4)
        command("export", "model", file := tmp_path / "m.safetensors", DUALNET_URL=client.url)
        np.testing.assert_allclose(*dualnet.load_model(file).embed([bright, clipped]), atol=1e-4)
        with pytest.raises(ServiceError, match="pixel_range cannot change"):
            client.change_settings(pixel_range=[0, 100])

    with client_here(tmp_path / "data", precision="fp32") as client:
        assert client.settings()["pixel_range"] == [0, 4095]
        client.projects.create("other")
        with Client(client.url, project="other") as other:
            assert other.settings()["pixel_range"] is None
            other.change_settings(pixel_range=[100, 900])
            other.learn(frame(4000), "down")
            assert other.settings()["pixel_range"] == [100, 900]


def test_a_cameras_frames_fix_the_scale_too(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    (folder / "1.png").write_bytes(encode(frame(4000)))
    with client_here(tmp_path / "data") as client, Watcher(tmp_path, client.url, folder):
        assert eventually(lambda: client.settings()["pixel_range"]) == [0, 4095]
