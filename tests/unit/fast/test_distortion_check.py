"""Training never distorts an image into another class. Most backbones here have random weights."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from dualnet.model.loading import load_backbone
from dualnet.recipe import Recipe
from dualnet.schemas.messages import Query
from dualnet_bench.pictures import Picture
from dualnet_bench.quality.simulation import Simulation
from dualnet_fast.training.distortion_check import Probe, confused
from dualnet_slow.learner import SlowLearner
from tests.support import COLOURS, CPU, encode, load_pictures, save_timm, tiny
from tests.unit.support import colours, make, settle, work

ARROW = np.array([(-5, -1), (1, -1), (1, -3), (5, 0), (1, 3), (1, 1), (-5, 1)]) / 20
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 8
SHAPES = {
    "left": -ARROW,
    "right": ARROW,
    "up": -ARROW[:, ::-1],
    "down": ARROW[:, ::-1],
    "high": SQUARE - (0, 0.1),
    "low": SQUARE + np.array([0, 0.1]),
    "small": SQUARE,
    "large": 1.3 * SQUARE,
}
GREYS = {"pale": 200, "dark": 180}


def drawn(label, seed, side=32):
    chance = np.random.default_rng([seed, *label.encode()])
    paper = GREYS.get(label, 200) + chance.normal(0, 4, (side, side, 3))
    image = Image.fromarray(paper.astype(np.uint8))
    corners = side * (SHAPES.get(label, SQUARE) + 0.5 + chance.uniform(-0.06, 0.06, 2))
    ImageDraw.Draw(image).polygon(corners.flatten().tolist(), tuple(chance.integers(0, 60, 3)))
    return np.array(image)


def load(ids):
    def pixels(id):
        label, seed = id.split("-")
        return load_pictures([id])[0] if label in COLOURS else torch.tensor(drawn(label, int(seed)))

    return torch.stack(list(map(pixels, ids)))


@pytest.fixture
def classifier(tmp_path):
    save_timm(tmp_path, "test_resnet")
    ticks = iter(range(10**9))
    return make(load, backbone=str(tmp_path), clock=ticks.__next__, promotion_interval=10**6)


def note_distortions(learner):
    """Gives the labels whose images have reached the network distorted, and those that have not."""
    distorted, whole, forward = set(), set(), learner._forward

    def noting(examples, pixels):
        batch = forward(examples, pixels)
        for example, seen, stored in zip(examples, batch.images, CPU.images(pixels), strict=True):
            (whole if seen.allclose(stored) else distorted).add(example.label)
        return batch

    learner._forward = noting
    return distorted, whole


@pytest.mark.parametrize("pair", ["left right", "up down", "high low", "small large", "pale dark"])
def test_only_the_classes_that_a_distortion_would_mix_up_are_spared(classifier, pair):
    distorted, whole = note_distortions(classifier.learner)
    labels = [*pair.split(), "red", "blue"]
    classifier.record([each for label in labels for each in colours(label, 30)])
    settle(classifier)
    assert (whole, distorted) == ({*pair.split()}, {"red", "blue"})
    assert None in classifier.learner.distortable


def test_a_class_is_spared_once_its_mirror_image_gets_a_label(classifier):
    classifier.record(colours("left", 30) + colours("red", 30))
    settle(classifier)
    assert classifier.learner.distortable == {"left", "red", None}
    distorted, whole = note_distortions(classifier.learner)
    classifier.record(colours("right", 30))
    for _ in range(40):
        work(classifier)
    assert "right" in whole - distorted
    assert classifier.learner.distortable == {"red"}


def test_the_slow_learner_spares_the_same_images():
    recipe, pixels, seen = tiny(), load(["left-0", "red-0", "left-1"]), []
    learner = SlowLearner(load_backbone(recipe), recipe, CPU)
    learner.distortable = frozenset(["red"])
    learner.objective.register_forward_pre_hook(lambda _, views: seen.append(views[0].encode))
    learner.step(pixels, ["left", "red", None])
    views, stored = seen[0].args[0], CPU.images(pixels).repeat(2, 1, 1, 1)
    assert list(map(torch.allclose, views, stored)) == 2 * [True, False, True]


@pytest.mark.parametrize(
    ("probes", "spared"),
    [
        ({"aaa": 4, "aab": 2, "bbb": 4}, ""),
        ({"aaa": 4, "abb": 3, "bbb": 4, "ccc": 4}, "ab"),
        ({"aaa": 20, "aab": 3, "abb": 1, "bbb": 24}, ""),
        ({"aaa": 20, "aab": 4, "bbb": 24}, "ab"),
        ({"aaa": 1, "abb": 1, "acc": 1, "add": 1}, "a"),
    ],
    ids=["odd mistakes", "look alike", "a hard class", "a detail is cropped away", "guessing"],
)
def test_which_mistakes_spare_a_class(probes, spared):
    assert confused([Probe(*each) for each in Counter(probes).elements()]) == set(spared)


@pytest.mark.long
def test_the_default_model_learns_left_and_right():
    def arrows(seeds):
        return [
            (label, seed, drawn(label, seed, 112)) for seed in seeds for label in ("left", "right")
        ]

    simulation = Simulation(Recipe(teacher=""), CPU)
    simulation.teach([Picture(f"{it}{n}", it, encode(image)) for it, n, image in arrows(range(50))])
    simulation.run(20)
    simulation.finish()
    labels, _, images = zip(*arrows(range(100, 130)), strict=True)
    answers = simulation.fast.predict(torch.tensor(np.stack(images)), len(labels) * [Query()])
    assert np.mean([each.label for each in answers] == np.array(labels)) >= 0.95
    assert not simulation.slow.distortable
