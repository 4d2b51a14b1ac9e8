import pytest

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.settings import Settings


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


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"backbone": "facebook/dinov2-small"}, "backbone=scratch"),
        ({"image_size": 112}, "image_size=64"),
        ({"early_features": False}, "early_features=True"),
    ],
)
def test_asking_for_another_says_how_to_rebuild(used, asked, cause):
    with pytest.raises(SetupError, match=f"made with {cause}\\. .* from the stored samples"):
        model_folder.prepare(Settings(data_dir=used, **asked))


def test_a_folder_keeps_its_range_of_pixels(tmp_path):
    def prepare(**given):
        return model_folder.prepare(Settings(**given, data_dir=tmp_path, backbone="scratch"))

    model_folder.seal(prepare(pixel_range="-40, 120"), epoch=1)
    assert prepare().pixel_range == prepare(pixel_range=[-40, 120]).pixel_range == (-40, 120)
    with pytest.raises(SetupError, match="new --data-dir"):
        prepare(pixel_range="0,100")
