import random

import pytest
import torch

from dualnet.runtime.hardware import Hardware
from dualnet_bench.continual.campaign import plan_of
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.plan import Method, Schedule, Stream
from dualnet_bench.continual.rivals import ctn
from dualnet_bench.continual.setups import Setup, rate
from dualnet_bench.continual.streams import batches
from dualnet_bench.continual.student import Student
from dualnet_bench.pictures import Gallery

SETUP = Setup(
    Stream(data="mnist", tasks=2),
    Schedule(),
    {"preset": "paper", "width": 8, "image_size": 28, "task_aware": True, "flip": 0},
)


class Lessons:
    def __init__(self, root, setup):
        self.plan = plan_of(setup, seed=0)
        self.tasks = Catalogue(root).tasks(self.plan.stream, seed=0)
        self.gallery = Gallery(each for task in self.tasks for part in task for each in part)
        self.student = Student(self.plan, Hardware.detect("fp32"), self.gallery)

    def teach(self, number):
        task, chance = self.tasks[number], random.Random(0)
        for batch in batches(task.train, 10, 1, chance):
            self.student.learn(batch, chance, lambda: None)
        self.student.end_task(task.name)

    def features(self, number):
        task, fast = self.tasks[number], self.student.fast
        fast.attend(task.name)
        return fast.average.embed(self.gallery.pixels([each.id for each in task.test], 28))


def test_hat_learns_a_task_and_leaves_the_earlier_ones_features_exactly_alone(root):
    lessons = Lessons(root, SETUP.but(Method.hat, fast_optimizer="adamw", weight_decay=0.1))
    stem = lessons.student.fast.network.backbone.stem[0].weight
    lessons.teach(0)
    features, weights = lessons.features(0), stem.detach().clone()
    lessons.teach(1)
    assert features.std(dim=0).max() > 0
    assert not torch.equal(stem, weights)
    assert not torch.equal(lessons.features(1), features)
    assert torch.equal(lessons.features(0), features)


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_a_higher_price_makes_hat_take_fewer_channels(root, optimizer):
    def taken(strength):
        setup = SETUP.but(Method.hat, strength, fast_optimizer=optimizer, **rate(1e-3))
        lessons = Lessons(root, setup)
        lessons.teach(0)
        masks = lessons.student.fast.network.backbone.named_buffers()
        return torch.cat([each for name, each in masks if name.endswith("taken")]).float().mean()

    assert taken(50) < taken(0) / 2


def test_ctn_sets_no_class_aside_whole(root, monkeypatch):
    monkeypatch.setattr(ctn, "SET_ASIDE_EVERY", 1)
    lessons = Lessons(root, SETUP.but(Method.ctn, per_class=3))
    lessons.teach(0)
    fast = lessons.student.fast
    assert (len(fast.network.head.classes), len(fast.semantic)) == (2, 4)


@pytest.mark.parametrize("strength", [0, 0.1])
def test_ctns_controller_learns_from_its_own_share_of_the_memory_alone(root, strength):
    lessons = Lessons(root, SETUP.but(Method.ctn, strength, memory_per_task=10))
    fast = lessons.student.fast
    before = fast.network.head.controller.weight.detach().clone()
    lessons.teach(0)
    lessons.teach(1)
    assert (len(fast.semantic), len(fast.memory)) == (2 * 2, 2 * 8)
    assert not {each.id for each in fast.semantic} & {each.id for each in fast.memory}
    assert torch.equal(fast.network.head.controller.weight, before) == (strength == 0)


def test_ctn_scores_each_class_in_its_own_tasks_context(root):
    lessons = Lessons(root, SETUP.but(Method.ctn))
    lessons.teach(0)
    lessons.teach(1)
    head, features = lessons.student.fast.average.head, lessons.features(0)
    before = head(features)
    head.embeddings[1].data.neg_()
    changed = (head(features) != before).any(dim=0).tolist()
    assert changed == [name.task == "task 2" for name in head.classes]


def test_cassle_distils_from_the_end_of_the_last_task_and_keeps_no_sample(root):
    def weights(strength):
        lessons = Lessons(root, SETUP.but(Method.cassle, strength, **rate(0.01)))
        found = []
        for number in range(2):
            torch.manual_seed(number)
            lessons.teach(number)
            found.append(lessons.student.slow.backbone.stem[0].weight.detach().clone())
            assert torch.equal(
                lessons.student.slow.objective.past_backbone.stem[0].weight, found[-1]
            )
        assert not lessons.student.fast.memory
        return found

    assert list(map(torch.equal, weights(0), weights(1))) == [True, False]
