"""The fast learner's update rule, and what it keeps of the tasks that have ended."""

import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.rules import Ewc, LearnedOptimizer, Rule, UpdatePredictor
from dualnet.runtime.hardware import PixelLoader
from dualnet.training.optimizers import optimizer_kind, optimizer_state, restore_optimizer
from dualnet_fast.training.open_task import WITNESSES
from dualnet_fast.training.replay import Example

PROBE_BATCH = 8

log = logging.getLogger(__name__)


def weight_groups(network: DualNet, recipe: Recipe) -> list[dict[str, Any]]:
    """The last one takes the head's new rows."""
    return [
        {"params": network.backbone.trainable().values(), "lr": recipe.fast_backbone_rate},
        {"params": [*network.gates.parameters(), *network.head.rows], "lr": recipe.fast_rate},
    ]


def make_rule(network: DualNet, recipe: Recipe) -> Rule:
    groups = weight_groups(network, recipe)
    plain = optimizer_kind(recipe.fast_optimizer, recipe.weight_decay)
    options: dict[str, Any] = {"plain": plain, "decay": recipe.importance_decay}
    match recipe.update_rule:
        case "plain":
            return Rule(groups, **options)
        case "ewc":
            return Ewc(groups, strength=recipe.ewc_strength, **options)
        case "learned":
            options["predictor"] = UpdatePredictor.load(recipe.update_predictor)
            return LearnedOptimizer(groups, strength=recipe.learned_strength, **options)


class TaskRules:
    def __init__(self, network: DualNet, recipe: Recipe, load: PixelLoader) -> None:
        self.rule = make_rule(network, recipe)
        self._network, self._recipe, self._load = network, recipe, load

    def end_task(self, witnesses: Sequence[Example]) -> None:
        if witnesses:
            self._network.eval()
            try:
                self.rule.end_task(self._probes(witnesses))
            finally:  # An outage of the store leaves the task open.
                self._network.train()
            log.info("Task %d has ended", self.rule.tasks_ended)

    def _probes(self, witnesses: Sequence[Example]) -> Iterator[Tensor]:
        """A short task counts for less, or a sample between two tasks would weigh as they do."""
        network, share = self._network, len(witnesses) / WITNESSES
        for start in range(0, len(witnesses), PROBE_BATCH):
            batch = witnesses[start : start + PROBE_BATCH]
            images = network.hardware.images(self._load([each.id for each in batch]))
            logits = network.head.within(
                [each.task for each in batch], network.head(network(images))
            )
            yield math.sqrt(share) * self.rule.probe(logits)

    def state(self) -> dict[str, Any]:
        rule = self.rule
        return {
            "rule": self._recipe.update_rule,
            "tasks_ended": rule.tasks_ended,
            "weights": optimizer_state(rule, self._network),
            "predictor": rule.predictor.state() if isinstance(rule, LearnedOptimizer) else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Rules measure importance differently, so one cannot take over another's."""
        if state["rule"] != self._recipe.update_rule:
            if state["tasks_ended"]:
                log.warning("What the %s rule had kept of earlier tasks is dropped", state["rule"])
            return
        self.rule.tasks_ended = state["tasks_ended"]
        restore_optimizer(self.rule, self._network, state["weights"])
        if isinstance(self.rule, LearnedOptimizer) and not self._recipe.update_predictor:
            self.rule.predictor = UpdatePredictor.restore(state["predictor"])
