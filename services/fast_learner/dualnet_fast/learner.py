"""Supervised steps on the labelled stream and the replay memory."""

import math
import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.augment import augment
from dualnet.hardware import PixelLoader
from dualnet.memory import BalancedMemory, Example, Memory
from dualnet.model.network import DualNet
from dualnet.optimizers import make_optimizer, optimizer_state, restore_optimizer
from dualnet.recipe import Recipe
from dualnet_fast.losses import masked_cross_entropy, soft_label_loss

MAX_REHEARSALS_DUE = 1000


class FastLearner:
    """`learn` may be called from another thread while `step` runs."""

    def __init__(self, network: DualNet, recipe: Recipe, load: PixelLoader) -> None:
        self.network = network.train()
        self.average = network.copy()
        kind = BalancedMemory if recipe.balanced_replay else Memory
        self.memory = kind(recipe.memory_per_class, recipe.seed)
        self.steps = 0
        self.restarts = 0
        self.loss: float | None = None
        self._recipe, self._load = recipe, load
        self._backlog: dict[str, Example] = {}
        self._rehearsals_due = 0
        self._examples_lock = threading.Lock()
        groups = [
            {"params": network.backbone.trainable().values(), "lr": recipe.fast_backbone_rate},
            {"params": network.gates.parameters(), "lr": recipe.fast_rate},
        ]
        self.optimizer = make_optimizer(recipe.fast_optimizer, groups, recipe.weight_decay)

    @property
    def backlog(self) -> int:
        return len(self._backlog)

    def backlog_by_class(self) -> Counter[str]:
        with self._examples_lock:
            return Counter(example.label for example in self._backlog.values())

    def learn(self, id: str, label: str, repeat: bool = False) -> None:
        """Queue a sample for a step, in place of any earlier label of it. This never blocks."""
        with self._examples_lock:
            self.memory.discard(id)
            self._backlog[id] = Example(id, label, repeat)
            if self.backlog > self._recipe.max_backlog:
                self._remember(next(iter(self._backlog.values())))

    def follow_slow_update(self) -> None:
        """The backbone has moved, so the average and the gates should follow."""
        self._follow_with_average()
        self._earn_rehearsals()

    def _earn_rehearsals(self) -> None:
        """Allow some replay-only steps. Without a limit, an idle learner would only overfit."""
        due = self._rehearsals_due + self._recipe.rehearsals
        self._rehearsals_due = min(due, MAX_REHEARSALS_DUE)

    @torch.no_grad()
    def aim_head(self, directions: Mapping[str, Tensor]) -> None:
        """Set the head to a better classifier than its own steps would soon find.

        A poor head makes training bend the features to suit it.
        """
        for label, direction in directions.items():
            direction = direction.to(self.network.hardware.device, torch.float32)
            if label not in self.network.head.classes:
                self._add_class(label, direction)
            for network in (self.network, self.average):
                network.head.aim(label, direction)

    def restart_from(self, served: DualNet) -> None:
        """Drop all progress since those weights, the slow learner's included.

        The jump becomes part of this learner's summed updates, and reaches the other that way.
        """
        for network in (self.network, self.average):
            network.load_learned(network.learned() | served.feature_weights())
        self.optimizer.state.clear()
        self.restarts += 1

    def step(self, new_classes: bool = True) -> bool:
        """Train on the next new samples, or else rehearse. False means there was nothing to do.

        Without `new_classes`, samples wait until the head has their class.
        """
        recipe, known = self._recipe, self.network.head.classes
        with self._examples_lock:
            ready = (each for each in self._backlog.values() if new_classes or each.label in known)
            new = self.memory.pick(ready, recipe.fast_batch)
            may_rehearse = self._rehearsals_due and self.memory and recipe.replay_batch
        if not new and not may_rehearse:
            return False
        for _ in range(recipe.updates_per_batch):
            with self._examples_lock:
                replayed = self.memory.draw(recipe.replay_batch if new else recipe.step_images)
            if new or replayed:
                self._update(new, replayed)
        self._follow_with_average()
        self.steps += 1
        if new:
            self._earn_rehearsals()
        else:
            self._rehearsals_due -= 1
        with self._examples_lock:
            for example in new:
                if self._backlog.get(example.id) is example:  # Not relabelled meanwhile.
                    self._remember(example)
        return True

    def _remember(self, example: Example) -> None:
        del self._backlog[example.id]
        self.memory.offer(example)

    def _update(self, new: list[Example], replayed: list[Example]) -> None:
        recipe, head, examples = self._recipe, self.network.head, new + replayed
        images = self.network.hardware.images(self._load([example.id for example in examples]))
        features = self.network(augment(images, recipe) if recipe.augment_labeled else images)
        labels = [example.label for example in examples]
        for label in dict.fromkeys(labels):
            if label not in head.classes:
                self._add_class(label, features[[each == label for each in labels]].mean(dim=0))
        logits = head(features)
        targets = torch.tensor([head.classes[label] for label in labels], device=logits.device)

        loss, split = logits.new_zeros(()), len(new)
        if new:
            criterion = masked_cross_entropy if recipe.mask_absent_classes else F.cross_entropy
            loss += criterion(logits[:split], targets[:split])
        if replayed:
            stored = [example.logits for example in replayed]
            drift = soft_label_loss(logits[split:], stored, recipe.soft_label_temperature)
            loss += F.cross_entropy(logits[split:], targets[split:])
            loss += recipe.soft_label_weight * drift
        loss.backward()
        if math.isfinite(value := loss.item()):
            self.optimizer.step()
            self.loss = value
            _take_soft_labels(examples, logits.detach().cpu(), targets.cpu())
        self.optimizer.zero_grad()

    def _add_class(self, label: str, mean_feature: Tensor) -> None:
        row = self.network.head.add_class(label, mean_feature)
        self.optimizer.param_groups[-1]["params"].append(row)
        self.average.head.add_class(label, mean_feature)

    def _follow_with_average(self) -> None:
        current = self.network.learned()
        for name, average in self.average.learned().items():
            if average.is_floating_point():
                average.lerp_(current[name], 1 - self._recipe.average_decay)

    def state(self) -> dict[str, Any]:
        with self._examples_lock:
            return {
                "steps": self.steps,
                "restarts": self.restarts,
                "rehearsals_due": self._rehearsals_due,
                "classes": list(self.network.head.classes),
                "backlog": [(each.id, each.label, each.repeat) for each in self._backlog.values()],
                "memory": self.memory.state(),
                "network": self.network.learned(),
                "average": self.average.learned(),
                "optimizer": optimizer_state(self.optimizer, self.network),
            }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self._rehearsals_due = state["steps"], state["rehearsals_due"]
        self.restarts = state["restarts"]
        width, device = self.network.feature_width, self.network.hardware.device
        for label in state["classes"]:
            self._add_class(label, torch.zeros(width, device=device))
        self._backlog = {id: Example(id, *rest) for id, *rest in state["backlog"]}
        self.memory.restore(state["memory"])
        self.network.load_learned(state["network"])
        self.average.load_learned(state["average"])
        restore_optimizer(self.optimizer, self.network, state["optimizer"])


def _take_soft_labels(examples: list[Example], logits: Tensor, targets: Tensor) -> None:
    """Keep the first logits that get a sample right, and again after the head has grown.

    The paper takes them at the end of each task, which a task-free stream does not have.
    """
    for example, row, target in zip(examples, logits, targets, strict=True):
        if len(example.logits) < len(row) and row.argmax() == target:
            example.logits = row.clone()
