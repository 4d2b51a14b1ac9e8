import pytest
import torch
from torch.nn import functional as F

from dualnet.model.loading import load_backbone
from dualnet_slow import neighbours
from dualnet_slow.neighbours import neighbour_loss
from tests.support import CPU, load_pictures, tiny

COLOURS = ["red", "green", "blue"]
BATCH = load_pictures([f"{colour}-{seed}" for colour in COLOURS for seed in range(3)])


@pytest.fixture
def backbone():
    return load_backbone(tiny())


@pytest.fixture
def bank(backbone, monkeypatch):
    monkeypatch.setattr(neighbours, "MIN_DRAWS", len(BATCH))
    return neighbours.Neighbours(backbone, tiny(neighbours=2), CPU)


def centres_by_colour(backbone):
    features = F.normalize(backbone.eval().features(CPU.images(BATCH)))
    means = features.unflatten(0, (-1, 3)).mean(dim=1)
    return (means - means.mean(dim=0)).repeat_interleave(3, dim=0)


@pytest.mark.parametrize(
    ("centres", "expected"),
    [([[1, -1], [-2, 2]], 0), ([[1, 1], [1, 1]], 1), ([[-1, 1], [1, -1]], 2)],
)
def test_neighbour_loss(centres, expected):
    views = torch.tensor([[3.0, 0], [0, 1], [1, 0], [0, 5]])
    assert neighbour_loss(views, torch.tensor(centres)).item() == pytest.approx(expected, abs=1e-6)


def test_centres_wait_for_enough_images_and_count_each_once(bank, backbone):
    assert bank.centres(BATCH[:4]) is None
    torch.testing.assert_close(bank.centres(BATCH), centres_by_colour(backbone))


def test_centres_follow_the_served_weights_and_not_the_learner(bank, backbone):
    before = centres_by_colour(backbone)
    for weight in backbone.trainable().values():
        weight.data += 0.01 * torch.randn_like(weight)
    torch.testing.assert_close(bank.centres(BATCH), before)
    bank.follow(backbone.trainable())
    torch.testing.assert_close(bank.centres(BATCH), centres_by_colour(backbone))


def test_the_longest_unseen_images_leave_a_full_bank(bank, backbone, monkeypatch):
    monkeypatch.setattr(neighbours, "CAPACITY", len(BATCH))
    bank.centres(load_pictures([f"red-{seed}" for seed in range(100, 110)]))
    torch.testing.assert_close(bank.centres(BATCH), centres_by_colour(backbone))
