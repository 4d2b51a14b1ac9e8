import math

import pytest
import torch

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet_fast.training.learner import FastLearner
from dualnet_fast.training.losses import masked_cross_entropy, soft_label_loss
from tests.support import CPU, load_pictures, tiny


def test_masked_cross_entropy_ignores_absent_classes():
    logits = torch.tensor([[math.log(3), 0, 50], [0, 0, 50]])
    expected = (-math.log(3 / 4) - math.log(1 / 2)) / 2
    assert masked_cross_entropy(logits, torch.tensor([0, 1])).item() == pytest.approx(expected)


def test_soft_label_loss_by_hand():
    # At temperature 2 the stored label is (¾, ¼), and the current one over its classes (½, ½).
    stored = [torch.tensor([2 * math.log(3), 0]), torch.empty(0), torch.tensor([1.0, 2, 3])]
    logits = torch.tensor([[0.0, 0, 9], [1, 5, 2], [2, 3, 4]], requires_grad=True)
    loss = soft_label_loss(logits, stored, temperature=2)
    divergence = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    assert loss.item() == pytest.approx(divergence / 3, abs=1e-6)
    loss.backward()
    assert logits.grad[0, 2] == 0
    assert not logits.grad[1].any()


def make(load=load_pictures, **changes):
    recipe = tiny(**changes)
    return FastLearner(DualNet(load_backbone(recipe), recipe, CPU), recipe, load)


def teach(learner, colour, count, task=None):
    for seed in range(count):
        learner.learn(f"{colour}-{seed}", colour, task)


def test_a_new_class_keeps_the_optimiser_state_and_the_average():
    learner = make(rehearsals=0)
    teach(learner, "red", 8)
    teach(learner, "green", 8)
    learner.step()
    old, state = learner.network.head.rows[0], learner.rule.plain.state
    moment, average = state[old]["exp_avg"].clone(), learner.average.head.rows[0].clone()

    teach(learner, "blue", 4)
    learner.step()
    blue = learner.network.head.rows[2]
    assert (state[old]["step"], state[blue]["step"]) == (2, 1)
    gradient = (state[old]["exp_avg"] - 0.9 * moment) / 0.1
    second_moment = 0.001 * (0.999 * (moment / 0.1) ** 2 + gradient**2)
    torch.testing.assert_close(state[old]["exp_avg_sq"], second_moment, rtol=1e-2, atol=1e-12)
    torch.testing.assert_close(learner.average.head.rows[0], 0.9 * average + 0.1 * old)
    assert learner.average.head.classes == learner.network.head.classes


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_epoch_is_a_whole_pass_in_a_new_order(preset):
    loaded = []

    def load(ids):
        loaded.extend(ids)
        return load_pictures(ids)

    settings = {"fast_batch": 4, "replay_batch": 0, "updates_per_batch": 1}
    learner = make(load, preset=preset, epochs=3, **settings)
    teach(learner, "red", 12)
    assert sum(iter(learner.step, False)) == 9
    passes = [tuple(loaded[start : start + 12]) for start in (0, 12, 24)]
    assert [len(set(each)) for each in passes] == [12] * 3
    assert (len(set(passes)), len(learner.memory)) == (3, 12)


def test_a_task_gets_its_soft_labels_when_the_next_begins():
    learner = make(preset="paper", task_aware=True)
    teach(learner, "red", 5, "first")
    teach(learner, "green", 5, "first")
    learner.step()
    first = list(learner.memory)
    assert not any(len(example.logits) for example in first)
    at_its_end = learner.average.head(learner.average.embed(load_pictures([e.id for e in first])))

    for colour in ("blue", "grey"):
        teach(learner, colour, 5, "second")
        learner.step()
    torch.testing.assert_close(torch.stack([example.logits for example in first]), at_its_end)


def test_a_task_trains_only_its_own_head():
    learner = make(preset="paper", task_aware=True, replay_batch=0)
    for task, colours in {"first": ("red", "green"), "second": ("blue", "grey")}.items():
        before = [row.clone() for row in learner.network.head.rows]
        for colour in colours:
            teach(learner, colour, 5, task)
        learner.step()
    rows = list(learner.network.head.rows)
    torch.testing.assert_close(rows[:2], before)
    assert all(row.any() for row in rows)


def test_rehearsal_ends():
    learner = make(rehearsals=3)
    teach(learner, "red", 20)
    assert sum(iter(learner.step, False)) == 2 + 2 * 3


def test_overflow_of_the_backlog_goes_to_replay():
    learner = make(max_backlog=5)
    teach(learner, "red", 12)
    assert (learner.backlog, len(learner.memory)) == (5, 7)
