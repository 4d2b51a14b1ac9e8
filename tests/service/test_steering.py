"""One service, from its first promotion through pins, a crash and a rollback to a reset."""

import io
import json
import os
import signal

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from dualnet import Client
from dualnet.client.datasets import send
from dualnet.errors import ServiceError
from dualnet_cli.commands import demo
from dualnet_cli.launch.temporary_service import service_in
from tests.service.faults import kill
from tests.service.support import PROMOTES, dualnet, family, stop
from tests.support import eventually

TRAIN, TEST = demo.digits().at_most(80).train_and_test()
IMAGES = [item.read() for item in TEST]
# The exported file is in fp32, and bf16 tips some of this small network's many close calls.
VARIABLES = PROMOTES | {"DUALNET_PRECISION": "fp32"}


def labels(client):
    return [each.label for each in client.predict(IMAGES)]


def losses(client):
    """On images that it has never been sent."""
    tops = (each.top for each in client.predict(IMAGES, top_k=10))
    pairs = zip(tops, TEST.labels, strict=True)
    given = [next(it.probability for it in top if it.label == label) for top, label in pairs]
    return -np.log(np.array(given) + 1e-6)


def assert_promotions_were_earned(client, pinned):
    """Each beat the version before on held-out labels, and new images bear that out."""
    *promoted, first = client.versions().versions
    for version in promoted:
        assert version.scores.loss < version.scores.previous_loss
    after = losses(client)
    client.pin(first.name)
    gains = losses(client) - after
    assert client.pin(pinned).pinned == pinned
    assert gains.mean() > -2 * gains.std() / np.sqrt(len(gains))


def test_versions_can_be_steered_and_all_of_it_lasts(tmp_path):
    with service_in(tmp_path, **VARIABLES) as service, Client(service.url) as client:
        first = client.status().model_version
        send(client, TRAIN)
        client.wait()
        eventually(lambda: client.status().fast.slow_snapshot)
        eventually(lambda: client.status().fast.promotions, seconds=300)
        pinned = client.pin().pinned
        assert pinned.split("-")[1] != first.split("-")[1]
        assert_promotions_were_earned(client, pinned)

        fixed, steps = labels(client), client.status().fast.steps
        client.pause()
        paused_at = client.status().slow.steps
        client.rename_class("7", "seven")
        eventually(lambda: client.status().fast.steps > steps)
        client.delete_class("9")
        client.label(next(client.samples("0")).id, "1")
        classes = client.classes()
        assert labels(client) == fixed
        assert_exported(service, client, tmp_path / "pinned.onnx")
        assert client.status().slow.steps == paused_at
        kill(*family(service.process))

    with service_in(tmp_path, **VARIABLES) as service, Client(service.url) as client:
        client.wait()
        status = client.status()
        assert (status.model_version, status.pinned, status.slow.paused) == (pinned, True, True)
        assert (labels(client), status.classes) == (fixed, classes)
        assert client.quality().per_class.keys() == classes.keys()
        with pytest.raises(ServiceError, match=f"{pinned} is pinned"):
            client.reset()

        client.unpin()
        assert set(labels(client)) == classes.keys()
        assert client.rollback("v1").current == client.predict(IMAGES[0]).model_version == first
        client.resume()
        eventually(lambda: client.status().slow.steps > status.slow.steps)

        assert [each.name for each in client.reset().versions] == [first]
        client.wait()
        assert client.status().classes == classes
        assert set(labels(client)) == classes.keys()
        kept = [(a, b) for a, b in zip(labels(client), TEST.labels, strict=True) if b not in "79"]
        assert np.mean([named == true for named, true in kept]) > 0.8
        eventually(lambda: client.status().fast.slow_snapshot)
        stop(service, signal.SIGTERM, os.killpg)  # As a supervisor may.


def assert_exported(service, client, file):
    exported = dualnet("export", "model", file, f"--url={service.url}")
    assert exported.returncode == 0, exported.stderr
    session = onnxruntime.InferenceSession(file)
    pixels = np.stack([Image.open(io.BytesIO(image)).convert("RGB") for image in IMAGES])
    named, probabilities, novelty = session.run(
        ["label", "probabilities", "novelty"], {"image": pixels}
    )
    served = client.predict(IMAGES)
    assert list(named) == [each.label for each in served]
    assert probabilities.max(axis=1) == pytest.approx(
        [each.confidence for each in served], abs=0.01
    )
    assert novelty == pytest.approx([each.novelty for each in served], abs=0.01)
    facts = session.get_modelmeta().custom_metadata_map
    assert facts["model_version"] == served[0].model_version
    assert json.loads(facts["classes"]) == TRAIN.classes
