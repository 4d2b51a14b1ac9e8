"""What the learners are given to see."""

import io

import numpy as np
import pytest
from PIL import Image

from dualnet.files.checkpoints import Checkpoints
from dualnet.images import to_pixels
from dualnet.serving.encoder import Encoder
from dualnet_slow.learner import SlowLearner
from tests.http.support import Gate, client_here
from tests.support import encode, eventually, pictures


def test_an_image_size_that_is_raised_later_gains_the_full_detail(tmp_path):
    file = encode(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8))
    with client_here(tmp_path, slow_learning=False) as client:
        client.learn(file, "noise")
        client.wait()
    with Gate(Encoder, "embed") as passes:
        passes.open()
        with client_here(tmp_path, slow_learning=False, image_size=448):
            expected = to_pixels([file], 448)
            eventually(lambda: any(np.array_equal(it[1], expected) for it in passes.calls))


@pytest.mark.parametrize(
    ("given", "is_enough"), [({}, True), ({"stored_side": 256}, False)], ids=["unset", "given"]
)
def test_small_copies_have_the_detail_that_the_model_needs(tmp_path, given, is_enough):
    with client_here(tmp_path, image_size=448, slow_learning=False, **given) as client:
        id = client.learn(encode(np.zeros((1080, 1920, 3), np.uint8))).results[0].id
        assert (min(Image.open(io.BytesIO(client.image(id))).size) >= 448) == is_enough


def test_the_slow_learner_never_sees_a_label_that_is_held_out(tmp_path):
    with Gate(SlowLearner, "step") as steps, client_here(tmp_path, objective="supcon") as client:
        steps.open()
        samples = pictures("red", 30) + pictures("blue", 30)
        ids = [each.id for each in client.learn(samples).results]
        client.wait()
        later = len(steps.calls) + 30
        eventually(lambda: len(steps.calls) > later)

    ledger = Checkpoints(tmp_path / "model" / "fast").load()["classifier"]["index"]["current"]
    held_out = {id for id, _, _, is_held, *_ in ledger["ledger"] if is_held}
    pixels = to_pixels([each.image for each in samples], steps.calls[0][0].input_size)
    id_of = {image.tobytes(): id for image, id in zip(pixels, ids, strict=True)}
    seen = {
        id_of[image.numpy().tobytes()]
        for _, images, labels, _ in steps.calls
        for image, label in zip(images, labels, strict=True)
        if label
    }
    assert min(len(seen), len(held_out)) > 5
    assert not seen & held_out
