import shutil

import numpy as np
import pytest
import torch

from dualnet import load_model
from dualnet.errors import InputError, NotFoundError
from dualnet.files import state_file
from dualnet.schemas.messages import Picture, Query
from dualnet.serving import model_file
from tests.support import load_pictures, picture
from tests.unit.model.test_backbones import save_dinov2, save_timm
from tests.unit.support import colours, make, settle

IMAGES = [picture(colour, 99) for colour in ("red", "blue", "grey")]
KINDS = {
    "scratch": lambda folder: {},
    "a head for each task": lambda folder: {"preset": "paper", "task_aware": True},
    "timm": lambda folder: save_timm(folder, "mobilenetv3_small_050") and {"backbone": str(folder)},
    "dinov2": lambda folder: save_dinov2(folder) and {"backbone": str(folder), "image_size": 28},
}


def saved(folder, kind="scratch", **changes):
    backbone = folder / "backbone"
    backbone.mkdir()
    changes |= KINDS[kind](backbone)
    side = changes.get("image_size", 32)
    classifier = make(lambda ids: load_pictures(ids)[:, :side, :side], **changes)
    classifier.record(colours("red", 12, "warm") + colours("blue", 12, "cold"))
    settle(classifier)
    model_file.save(classifier.model, backbone, folder / "model.safetensors")
    shutil.rmtree(backbone)
    return classifier.model, folder / "model.safetensors"


@pytest.mark.parametrize("kind", KINDS)
def test_the_file_alone_gives_the_served_answers(tmp_path, kind):
    served, file = saved(tmp_path, kind)
    draws = torch.get_rng_state()
    model = load_model(file)
    assert torch.equal(torch.get_rng_state(), draws)
    assert (model.revision, sorted(model.classes)) == (served.revision, ["blue", "red"])
    for task in (None, "cold"):
        expected = served.predict(
            [Picture(None, it) for it in IMAGES], [Query(task=task)] * len(IMAGES)
        )
        assert model.predict(IMAGES, task=task) == [each.prediction for each in expected]
    rows = model.embed(iter(IMAGES))
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1)
    assert model.embed(IMAGES[1]) == pytest.approx(rows[1], abs=1e-5)


def test_a_file_of_format_3_keeps_the_positions_that_its_table_was_made_with(tmp_path):
    served, file = saved(tmp_path, "dinov2", smooth_positions=False)
    state = state_file.load(file, model_file.KIND)
    del state["recipe"]["smooth_positions"]
    state_file.save(file, model_file.KIND, state)
    [expected] = served.predict([Picture(None, IMAGES[0])], [Query()])
    assert load_model(file).predict(IMAGES[0]) == expected.prediction


def test_bad_input_is_explained(tmp_path):
    _, file = saved(tmp_path)
    model = load_model(str(file))
    assert (model.predict([]), len(model.embed([]))) == ([], 0)
    with pytest.raises(NotFoundError, match="'cool'"):
        model.predict(IMAGES[0], task="cool")
    with pytest.raises(InputError, match="not an image"):
        model.predict(b"text")
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        load_model(file)
    with pytest.raises(InputError, match="No such file"):
        load_model(tmp_path / "missing.safetensors")
