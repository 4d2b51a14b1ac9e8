import contextlib
import filecmp
import itertools
import json
import sys
from pathlib import Path
from unittest import mock

import pytest

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.settings import Settings
from tests.support import save_timm


@pytest.fixture
def used(tmp_path):
    made_with = Settings(data_dir=tmp_path, backbone="scratch", image_size=64)
    model_folder.seal(model_folder.prepare(made_with), epoch=1)
    return tmp_path


def test_a_folder_keeps_its_backbone_and_size_on_any_hardware(used):
    settings = model_folder.prepare(Settings(data_dir=used)).for_gpu()
    assert (settings.backbone, settings.image_size) == ("scratch", 64)


@pytest.mark.parametrize(("text", "cause"), [('{"format": 99}', "newer dualnet"), ("", "damaged")])
def test_a_record_that_cannot_be_used_is_explained(used, text, cause):
    (used / "model" / "model.json").write_text(text)
    with pytest.raises(SetupError, match=cause):
        model_folder.prepare(Settings(data_dir=used))


def test_asking_for_another_architecture_says_how_to_rebuild(used):
    with pytest.raises(SetupError, match=r"made with early_features=True\. .* the stored samples"):
        model_folder.prepare(Settings(data_dir=used, early_features=False))


def test_another_size_is_for_the_next_model(used):
    settings = model_folder.prepare(Settings(data_dir=used, image_size=300))
    served, coming = model_folder.as_made(settings), model_folder.for_next(settings)
    assert (served.image_size, coming.image_size, coming.backbone) == (64, 300, "scratch")
    assert served.side_to_store == coming.side_to_store == 400
    coming.model_dir.mkdir(parents=True)
    assert model_folder.for_next(model_folder.prepare(Settings(data_dir=used))) is None
    assert not coming.data_dir.exists()


def test_a_model_of_format_3_keeps_its_positions_until_smooth_ones_are_asked_for(used):
    record = json.loads((path := used / "model" / "model.json").read_text())
    assert record["settings"].pop("smooth_positions")
    path.write_text(json.dumps(record | {"format": 3}))
    settings = model_folder.prepare(Settings(data_dir=used))
    assert (settings.smooth_positions, model_folder.for_next(settings)) == (False, None)

    settings = model_folder.prepare(Settings(data_dir=used, smooth_positions=True))
    assert not model_folder.as_made(settings).smooth_positions
    assert model_folder.for_next(settings).smooth_positions


def test_a_backbone_is_known_by_its_files_and_needed_only_once(tmp_path):
    def prepare(name, **given):
        backbone, data_dir = str(tmp_path / name), tmp_path / "data"
        return model_folder.prepare(Settings(data_dir=data_dir, backbone=backbone, **given))

    save_timm(tmp_path / "one", "test_resnet")
    save_timm(tmp_path / "other", "test_resnet")
    model_folder.seal(prepare("one"), epoch=1)
    (tmp_path / "one").rename(tmp_path / "moved")
    assert model_folder.for_next(prepare("moved")) is None
    for name, source in [("one", "moved"), ("other", "other")]:
        copy = model_folder.for_next(prepare(name, image_size=64)).backbone_dir
        assert filecmp.cmp(copy / "model.safetensors", tmp_path / source / "model.safetensors")


@pytest.mark.parametrize("renames", range(4))
def test_a_crash_at_any_step_of_a_swap_keeps_both_models(used, renames):
    (used / "previous-model").mkdir()
    settings = model_folder.prepare(Settings(data_dir=used, image_size=32))
    model_folder.seal(model_folder.for_next(settings), epoch=2)
    calls = itertools.count()

    def crashing(function):
        return lambda *paths: function(*paths) if next(calls) < renames else sys.exit()

    with (
        mock.patch.multiple(Path, rename=crashing(Path.rename), replace=crashing(Path.replace)),
        contextlib.suppress(SystemExit),
    ):
        model_folder.swap_in_next(settings)
    assert model_folder.prepare(Settings(data_dir=used)).image_size == 32
    assert sorted(path.name for path in used.iterdir()) == ["model", "previous-model"]
    assert '"image_size": 64' in (used / "previous-model" / "model.json").read_text()


def test_a_folder_keeps_its_range_of_pixels(tmp_path):
    def prepare(**given):
        return model_folder.prepare(Settings(**given, data_dir=tmp_path, backbone="scratch"))

    model_folder.seal(prepare(pixel_range="-40, 120"), epoch=1)
    assert prepare().pixel_range == prepare(pixel_range=[-40, 120]).pixel_range == (-40, 120)
    with pytest.raises(SetupError, match="new --data-dir"):
        prepare(pixel_range="0,100")
