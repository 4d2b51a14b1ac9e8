import math
import typing

import pytest
import torch
from torch import nn

from dualnet.files.checkpoints import Checkpoints
from dualnet.model.loading import load_backbone
from dualnet.recipe import ObjectiveName
from dualnet.runtime.hardware import Hardware
from dualnet_slow.learner import SlowLearner
from dualnet_slow.lookahead import Lookahead
from dualnet_slow.objectives import barlow_twins_loss, contrastive_loss, prediction_loss
from tests.support import COLOURS, CPU, load_pictures, tiny

# Two uncorrelated columns, each with mean 0 and variance 1.
U, V = torch.tensor([1.0, 1, -1, -1]), torch.tensor([1.0, -1, 1, -1])
BATCH = load_pictures([f"{colour}-{seed}" for colour in COLOURS for seed in range(3)])
LABELS = [label for colour in COLOURS for label in (colour, colour, None)]
OBJECTIVES = typing.get_args(ObjectiveName)


@pytest.mark.parametrize(
    ("second_view", "expected"),
    [
        ((U, V), 0),  # C is the identity.
        ((3 * U + 7, V / 2), 0),  # Standardising removes scale and shift.
        ((V, U), 2 + 0.5 * 2),  # C = [[0, 1], [1, 0]]
        ((-U, V), 4),  # C = [[-1, 0], [0, 1]]
        ((U, 0.8 * U + 0.6 * V), 0.4**2 + 0.5 * 0.8**2),  # C = [[1, 0.8], [0, 0.6]]
        ((U, 0 * V), 1),  # A constant output correlates with nothing.
    ],
)
def test_barlow_twins_loss(second_view, expected):
    loss = barlow_twins_loss(torch.stack([U, V], 1), torch.stack(second_view, 1), 0.5)
    assert loss.item() == pytest.approx(expected, abs=1e-3)


def test_contrastive_loss_by_hand():
    # Two orthogonal images, whose views agree: the logits are 2 for the partner, and 0 and 0.
    loss = contrastive_loss(
        torch.stack([U, V, 3 * U, V]), torch.tensor([0, 1, 0, 1]), temperature=0.5
    )
    assert loss.item() == pytest.approx(-math.log(math.e**2 / (math.e**2 + 2)))


def test_supcon_pulls_all_of_a_group_together():
    # One group of two orthogonal images: of three partners, one has the logit 2 and two have 0.
    loss = contrastive_loss(torch.stack([U, V, U, V]), torch.zeros(4), temperature=0.5)
    assert loss.item() == pytest.approx(math.log(math.e**2 + 2) - 2 / 3)


def test_prediction_loss_compares_with_the_other_view():
    assert prediction_loss(torch.stack([U, V]), torch.stack([V, U])).item() == pytest.approx(0)
    assert prediction_loss(torch.stack([U, V]), torch.stack([U, -U])).item() == pytest.approx(1.5)


def descend(lookahead, weight):
    """One step on ½w² at rate 0.1, which multiplies w by 0.9."""
    weight.grad = weight.detach().clone()
    lookahead.step()
    return weight.item()


def test_lookahead_keeps_a_share_of_each_round():
    weight = nn.Parameter(torch.tensor(1.0))
    lookahead = Lookahead(torch.optim.SGD([weight], lr=0.1), steps=2, rate=0.25)
    assert descend(lookahead, weight) == pytest.approx(0.9)
    assert not lookahead.between_rounds
    assert descend(lookahead, weight) == pytest.approx(1 + 0.25 * (0.81 - 1))
    assert lookahead.between_rounds

    weight.data.fill_(2)  # The other learner's update is not pulled back.
    descend(lookahead, weight)
    assert descend(lookahead, weight) == pytest.approx(2 + 0.25 * (1.62 - 2))


def test_lookahead_round_can_end_early():
    weight = nn.Parameter(torch.tensor(1.0))
    lookahead = Lookahead(torch.optim.SGD([weight], lr=0.1), steps=5, rate=0.5)
    descend(lookahead, weight)
    lookahead.end_round()
    lookahead.end_round()
    assert weight.item() == pytest.approx(0.95)


def make(hardware=CPU, **changes):
    recipe = tiny(**changes)
    return SlowLearner(load_backbone(recipe), recipe, hardware)


def flat(learner):
    return nn.utils.parameters_to_vector(
        each.contiguous() for each in learner.backbone.parameters()
    )


def test_backbone_waits_for_the_projector():
    learner = make(projector_warmup=5)
    start = flat(learner)
    for _ in range(5):
        learner.step(BATCH)
    assert torch.equal(flat(learner), start)
    learner.step(BATCH)
    assert not torch.equal(flat(learner), start)


@pytest.mark.parametrize(
    ("objective", "bf16"), [("barlow-twins", True), *((name, False) for name in OBJECTIVES)]
)
def test_loss_falls(objective, bf16):
    settings = {"slow_rate": 1e-3, "projector_rate": 1e-2, "contrast_temperature": 0.2}
    learner, losses = make(Hardware(CPU.device, bf16), objective=objective, **settings), []
    for _ in range(30):
        learner.step(BATCH, LABELS)
        losses.append(learner.loss)
    assert sum(losses[-5:]) < 0.7 * sum(losses[:5])


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_a_restored_objective_gives_the_same_loss(tmp_path, objective):
    original, restored = (make(objective=objective, projector_warmup=0) for _ in range(2))
    original.step(BATCH, LABELS)
    Checkpoints(tmp_path).save(original.state())
    restored.restore(Checkpoints(tmp_path).load())
    restored.backbone.load_state_dict(original.backbone.state_dict())
    for learner in (original, restored):
        torch.manual_seed(1)
        learner.step(BATCH.flip(0), LABELS[::-1])
    assert restored.loss == original.loss


@pytest.mark.parametrize("backbone", ["scratch", "mlp"])
def test_each_earlier_stage_adds_its_own_weighted_loss(backbone):
    def first_loss(weight):
        torch.manual_seed(0)
        learner = make(backbone=backbone, objective="supcon", stage_weight=weight)
        torch.manual_seed(0)
        learner.step(BATCH, LABELS)
        return learner.loss

    last, once, twice = map(first_loss, (0, 1, 2))
    assert once - last > 1
    assert twice - once == pytest.approx(once - last, rel=1e-4)


def test_the_stages_losses_train_the_backbone_below_the_last_stage():
    def after_a_step(weight):
        torch.manual_seed(0)
        settings = {"slow_optimizer": "sgd", "slow_rate": 0.1, "projector_warmup": 0}
        learner = make(objective="supcon", stage_weight=weight, **settings)
        torch.manual_seed(0)
        learner.step(BATCH, LABELS)
        return [layer[1].conv2.weight for layer in learner.backbone.layers]

    same = map(torch.equal, after_a_step(0), after_a_step(1))
    assert list(same) == [False, False, False, True]


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 0)])
def test_the_stage_weight_may_change_between_starts(before, after):
    original, restored = (make(objective="supcon", stage_weight=each) for each in (before, after))
    original.step(BATCH, LABELS)
    restored.restore(original.state())
    assert torch.equal(
        restored.objective.projector[0].weight, original.objective.projector[0].weight
    )
    restored.step(BATCH, LABELS)
    assert (restored.steps, restored.skipped) == (2, 0)


def test_byols_target_trails_the_backbone():
    learner = make(objective="byol", projector_warmup=0, target_decay=0.75)
    start = learner.backbone.stem[0].weight.clone()
    learner.step(BATCH)
    moved = learner.backbone.stem[0].weight.clone()
    learner.step(BATCH)
    target = learner.objective.target_backbone.stem[0].weight
    assert not torch.equal(moved, start)
    torch.testing.assert_close(target, 0.75 * start + 0.25 * moved, rtol=0, atol=1e-7)


def test_classification_learns_nothing_without_labels():
    learner = make(preset="paper", objective="classification", projector_warmup=0)
    start = flat(learner)
    learner.step(BATCH)
    assert torch.equal(flat(learner), start)


def test_paper_views_are_crops_of_a_larger_image():
    assert make(preset="paper", image_size=84).input_size == 128


def test_identical_images_leave_the_weights_finite():
    learner = make(projector_warmup=0, brightness=0, crop_min=1, flip=0)
    learner.step(torch.zeros(8, 32, 32, 3, dtype=torch.uint8))
    assert flat(learner).isfinite().all()
