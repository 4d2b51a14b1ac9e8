"""A notebook gets the service's answers and features, from the service or from a file."""

import numpy as np
import pytest

from dualnet import load_model
from dualnet.errors import ConflictError
from tests.http.support import client_here
from tests.service.support import b64, dualnet
from tests.support import encode, picture, pictures

IMAGE = picture("red", 999)


def test_embed_takes_what_predict_takes_and_needs_no_label(http, client):
    replies = [
        http.post("/embed", content=IMAGE),
        http.post("/embed", files={"image": IMAGE}),
        http.post("/embed", json={"image": b64(IMAGE)}),
        http.post("/embed", json={"images": [b64(IMAGE)]}),
    ]
    row, version = client.embed(IMAGE), client.status().model_version
    for reply in replies:
        assert reply.json() == {"embeddings": [pytest.approx(row)], "model_version": version}
    red, blue = client.embed([picture("red"), picture("blue")])
    assert row @ row == pytest.approx(1)
    assert row @ red > row @ blue
    assert "top_k: Unknown" in http.post("/embed?top_k=1", content=IMAGE).json()["detail"]


def test_features_of_two_versions_are_never_mixed(tmp_path):
    with client_here(tmp_path, preset="paper") as client:

        def images():
            yield from [IMAGE] * 32
            client.learn(pictures("red", 10))
            client.wait()
            yield IMAGE

        with pytest.raises(ConflictError, match="Pin the model"):
            client.embed(images())


def test_the_exported_file_answers_as_the_service_did(tmp_path):
    photo = encode(np.random.default_rng(0).integers(0, 255, (300, 400, 3), np.uint8), "JPEG")
    images, file = [IMAGE, photo, picture("blue", 999)], tmp_path / "Model.SafeTensors"
    with client_here(tmp_path, precision="fp32", stored_side=200) as client:
        client.learn(pictures("red", 20) + pictures("blue", 20))
        client.wait()
        client.pin()
        client.delete_class("blue")
        exported = dualnet("export", "model", file, f"--url={client.url}")
        assert exported.returncode == 0, exported.stderr
        served, rows = client.predict(images, explain=True), client.embed(images)

    model = load_model(file)
    assert model.embed(images) == pytest.approx(rows, abs=1e-5)
    for ours, theirs in zip(model.predict(images, explain=True), served, strict=True):
        exact = {"label", "unknown", "model_version", "revision"}
        assert ours.model_dump(include=exact) == theirs.model_dump(include=exact)
        assert ours.confidence == pytest.approx(theirs.confidence, rel=1e-3)
        assert ours.novelty == pytest.approx(theirs.novelty, rel=1e-3)
        assert ours.similar[0].id == theirs.similar[0].id


def twelve_bits(colour, seed):
    """Grey, and as an industrial camera saves it. Pillow alone would make it white."""
    level = {"dark": 1200, "light": 2400}[colour]
    return encode(np.random.default_rng(seed).normal(level, 200, (150, 200)).astype(np.uint16))


def test_an_onnx_file_decodes_and_answers_as_the_service_did(tmp_path):
    file, taught = tmp_path / "line.onnx", ["dark", "light"] * 15
    images = [twelve_bits("dark", 98), twelve_bits("light", 99), picture("red")]
    with client_here(tmp_path, precision="fp32", pixel_range="500,3000") as client:
        client.learn([twelve_bits(each, seed) for seed, each in enumerate(taught)], taught)
        client.wait()
        client.pin()
        exported = dualnet("export", "model", file, f"--url={client.url}")
        assert "on 8 stored images" in exported.stdout, exported.stderr
        served, rows = client.predict(images), client.embed(images)

    model = load_model(file)
    assert [each.label for each in served[:2]] == ["dark", "light"]
    assert model.embed(images) == pytest.approx(rows, abs=1e-4)
    for ours, theirs in zip(model.predict(images), served, strict=True):
        exact = {"label", "unknown", "model_version", "revision", "warning"}
        assert ours.model_dump(include=exact) == theirs.model_dump(include=exact)
        assert ours.confidence == pytest.approx(theirs.confidence, abs=1e-3)
