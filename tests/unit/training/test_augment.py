import pytest
import torch

from dualnet.recipe import Recipe
from dualnet.training.augment import augment, augment_labeled

NOTHING = {"image_size": 32, "crop_min": 1, "flip": 0, "jitter": 1, "brightness": 0}
IMAGES = (0.25 + torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)) / 2).repeat(
    64, 1, 1, 1
)


def distinct(views):
    return len(views.flatten(1).round(decimals=4).unique(dim=0))


def test_with_everything_off_images_pass_unchanged():
    torch.testing.assert_close(augment(IMAGES, Recipe(**NOTHING)), IMAGES)


@pytest.mark.parametrize("setting", ["crop_min", "brightness", "contrast", "saturation", "hue"])
def test_each_image_gets_its_own_draw(setting):
    assert distinct(augment(IMAGES, Recipe(**NOTHING | {setting: 0.4}))) > 60


def test_flip_is_left_to_right_for_some():
    views = augment(IMAGES, Recipe(**NOTHING | {"flip": 0.5}))
    flipped = sum(torch.allclose(view, IMAGES[0].flip(-1), atol=1e-5) for view in views)
    kept = sum(torch.allclose(view, IMAGES[0], atol=1e-5) for view in views)
    assert flipped + kept == 64
    assert 20 < flipped < 44


def test_blur_smooths_each_image_apart_from_its_neighbours():
    images = IMAGES.clone()
    images[::2] = torch.tensor([0.1, 0.5, 0.9]).view(3, 1, 1)
    views = augment(images, Recipe(**NOTHING), blur=1)
    torch.testing.assert_close(views[::2], images[::2])
    assert distinct(views[1::2]) > 25
    assert views[1::2].std() < 0.7 * IMAGES.std()


def test_hue_leaves_grey_alone_and_grey_leaves_no_colour():
    grey = augment(IMAGES, Recipe(**NOTHING | {"grey": 1}))
    assert torch.equal(grey[:, 0], grey[:, 2])
    torch.testing.assert_close(augment(grey, Recipe(**NOTHING | {"hue": 0.5})), grey)


def test_a_shift_moves_by_whole_pixels_and_at_most_an_eighth():
    images = torch.zeros(200, 3, 32, 32)
    images[..., 16, 16] = 1
    shifted = augment_labeled(images, Recipe(**NOTHING, augment_labeled="shift"))[:, 0]
    _, rows, columns = (shifted > 0.999).nonzero().T
    assert len(rows) == 200
    assert set(rows.tolist()) == set(columns.tolist()) == set(range(12, 21))
