"""Streams and settings that could make numbers blow up."""

import math

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dualnet.errors import DivergedError
from dualnet.files.checkpoints import Checkpoints
from dualnet.model.loading import load_backbone
from dualnet.schemas.messages import Labeled, Query
from dualnet.stores.snapshots import SnapshotBoard
from dualnet.training.exchange import Snapshot, Stamp
from dualnet.training.finite_guard import all_finite
from dualnet_slow.learner import SlowLearner
from dualnet_slow.objectives import OBJECTIVES
from tests.support import CPU, load_pictures, tiny
from tests.unit.support import make, settle

EAGER = {"width": 4, "promotion_interval": 1, "promotion_share": 1, "rehearsals": 1}


def load_flat(ids):
    """The id "255 a" is a white image."""
    levels = torch.tensor([int(id.split()[0]) for id in ids], dtype=torch.uint8)
    return levels[:, None, None, None].expand(-1, 32, 32, 3)


def assert_sound(classifier, pixels, folder):
    for prediction in classifier.predict(pixels, [Query()] * len(pixels)):
        assert sum(each.probability for each in prediction.top) == pytest.approx(1, abs=1e-3)
        assert math.isfinite(prediction.novelty or 0)
    Checkpoints(folder).save(classifier.state())


@pytest.mark.parametrize("preset", ["default", "paper"])
@settings(max_examples=6)
@example(groups=[(0, "a", 1)])
@example(groups=[(0, "a", 17)])
@example(groups=[(255, "a", 12), (255, "b", 12)])
@given(
    groups=st.lists(
        st.tuples(st.sampled_from([0, 128, 255]), st.sampled_from("ab"), st.integers(1, 12)),
        min_size=1,
        max_size=3,
    )
)
def test_one_sample_one_class_and_identical_images(tmp_path_factory, preset, groups):
    classifier = make(load_flat, preset=preset, **EAGER)
    for number, (level, label, count) in enumerate(groups):
        classifier.record([Labeled(f"{level} {number} {each}", label) for each in range(count)])
        settle(classifier)
    assert classifier.learner.steps > 0 == classifier.learner.skipped
    assert_sound(classifier, load_flat(["0", "77", "255"]), tmp_path_factory.mktemp("fast"))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_slow_learner_on_identical_images(objective):
    recipe = tiny(objective=objective, width=4, projector_warmup=0)
    learner = SlowLearner(load_backbone(recipe), recipe, CPU)
    for _ in range(2):
        learner.step(load_flat(["0"] * 8), ["a"] * 8)
    assert learner.skipped == 0
    assert all_finite(learner.backbone.state_dict().values())


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_fast_learner_that_diverges_keeps_finite_weights(tmp_path, preset):
    classifier = make(preset=preset, fast_rate=1e20, fast_backbone_rate=1e20, **EAGER)
    first = classifier.model.version
    classifier.record([Labeled(f"{c}-{seed}", c) for seed in range(20) for c in ("red", "blue")])
    settle(classifier)
    assert classifier.learner.skipped > 0
    assert_sound(classifier, load_pictures(["red-99"]), tmp_path)
    if preset == "default":
        assert classifier.model.version == first


def test_a_slow_learner_that_diverges_keeps_finite_weights_and_ends_its_round():
    recipe = tiny(slow_rate=1e20, projector_warmup=0)
    learner = SlowLearner(load_backbone(recipe), recipe, CPU)
    for _ in range(recipe.lookahead_steps):
        learner.step(load_pictures([f"red-{seed}" for seed in range(8)]))
    assert (learner.skipped, learner.lookahead.between_rounds) == (4, True)
    assert all_finite([*learner.backbone.state_dict().values(), *learner.objective.buffers()])


def test_what_is_not_finite_is_never_published(redis):
    board = SnapshotBoard(redis, "store")
    with pytest.raises(DivergedError):
        board.publish("slow", Snapshot(Stamp(1, 1, 1), {"weight": torch.tensor([torch.nan])}))
    assert redis.keys() == []
