"""The service's two learners in one thread, on a schedule that a seed repeats exactly."""

import copy
import random
import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from dualnet.model.backbone import Backbone
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.runtime.hardware import Hardware
from dualnet_bench.continual.baselines import Baseline
from dualnet_bench.continual.methods import SPECIAL
from dualnet_bench.continual.plan import Method, Plan
from dualnet_bench.continual.rivals.cassle import Cassle
from dualnet_bench.continual.stale import Stale
from dualnet_bench.pictures import Gallery, Picture
from dualnet_slow.learner import SlowLearner


class Student:
    """The slow learner sees only the batch that has just arrived, and what the memories hold."""

    def __init__(self, plan: Plan, hardware: Hardware, gallery: Gallery) -> None:
        # A whole task may arrive at once, and none of it may miss its steps.
        recipe = self._recipe = plan.recipe.replace(max_backlog=sys.maxsize)
        self._schedule, self._gallery = plan.schedule, gallery
        backbone = load_backbone(recipe)
        network = DualNet(backbone, recipe, hardware)
        learner = SPECIAL[plan.method].learner if plan.method in SPECIAL else Baseline
        self.fast = learner(network, recipe, self._load, strength := plan.strength or 0)
        self.exchange = (
            Stale(backbone, plan.schedule.staleness) if plan.schedule.staleness else None
        )
        twin = self.exchange.slow_backbone if self.exchange else _with_own_statistics(backbone)
        self._cassle = Cassle(twin, recipe, strength) if plan.method is Method.cassle else None
        self.slow = SlowLearner(twin, recipe, hardware, self._cassle)
        self._unlabeled: deque[str] = deque(maxlen=plan.schedule.unlabeled_memory)

    @property
    def skipped(self) -> int:
        return self.fast.skipped + self.slow.skipped

    def learn(
        self, arrived: Sequence[Picture], chance: random.Random, advance: Callable[[], object]
    ) -> None:
        """Take a turn, or as many as the labels need. `advance` is called after each."""
        for id, label, _, task in arrived:
            if label is not None:
                self.fast.learn(id, label, task)
        while True:
            with self.fast.rule.anchors_following():
                self._slow_rounds(arrived, chance)
                has_news = self.exchange is None or self.exchange.tick()
            # With the slow learner off this still earns rehearsals, as a fair control needs.
            if has_news:
                self.fast.follow_slow_update()
            self.fast.step()
            advance()
            if not self.fast.backlog:
                break
        while self.fast.step():
            pass
        self._unlabeled.extend(picture.id for picture in arrived if picture.label is None)

    def end_task(self, task: str) -> None:
        self.fast.end_task(task)
        if self._cassle:
            self._cassle.end_task(self.slow.backbone)

    def _slow_rounds(self, arrived: Sequence[Picture], chance: random.Random) -> None:
        size, newest = self._recipe.slow_batch, self._recipe.slow_newest
        steps = self._schedule.rounds * self._recipe.lookahead_steps
        if not steps:
            return
        kept: list[tuple[str, str | None]] = [(each.id, each.label) for each in self.fast.memory]
        kept += [(id, None) for id in self._unlabeled]
        for _ in range(steps):
            new = [
                (each.id, each.label) for each in chance.sample(arrived, min(size, len(arrived)))
            ]
            old = chance.sample(kept, min(size, len(kept)))
            ids, labels = zip(*(new[:newest] + old + new[newest:])[:size], strict=True)
            self.slow.step(self._gallery.pixels(ids, self.slow.input_size), labels)

    def _load(self, ids: Sequence[str]) -> Tensor:
        return self._gallery.pixels(ids, self._recipe.image_size)

    def state(self) -> dict[str, Any]:
        return {
            "fast": self.fast.state(),
            "slow": self.slow.state(),
            "exchange": self.exchange and self.exchange.state(),
            "unlabeled": list(self._unlabeled),
        }

    def restore(self, state: dict[str, Any]) -> None:
        if self.exchange:
            self.exchange.restore(state["exchange"])
        self.fast.restore(state["fast"])
        self.slow.restore(state["slow"])
        self._unlabeled.extend(state["unlabeled"])


def _with_own_statistics(backbone: Backbone) -> Backbone:
    """The very same weights. As in the service, views leave the fast learner's statistics alone."""
    return copy.deepcopy(backbone, memo={id(each): each for each in backbone.parameters()})
