"""Supervised steps on the labelled stream and the replay memory."""

from collections.abc import Callable, Container, Mapping, Set
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.model.head import Class
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader, fetch_later, send
from dualnet.training.augment import Distortable, augment_labeled, spared
from dualnet.training.finite_guard import Guard
from dualnet.training.loader import Loader, Loading
from dualnet.training.optimizers import optimizer_state, restore_optimizer
from dualnet_fast.training.losses import masked_cross_entropy, soft_label_loss
from dualnet_fast.training.open_task import OpenTask
from dualnet_fast.training.replay import Example, make_memory
from dualnet_fast.training.task_rules import TaskRules

MAX_REHEARSALS_DUE = 1000


class Batch(NamedTuple):
    """Examples that have been through the network."""

    examples: list[Example]
    images: Tensor
    logits: Tensor
    """Minus infinity outside each example's task."""
    targets: Tensor

    def part(self, rows: slice) -> "Batch":
        return Batch(self.examples[rows], self.images[rows], self.logits[rows], self.targets[rows])


class Plan(NamedTuple):
    """An update's examples, whose images may be loading already."""

    new: list[Example]
    replayed: list[Example]
    pixels: Loading


class FastLearner:
    def __init__(self, network: DualNet, recipe: Recipe, load: PixelLoader) -> None:
        self.network = network.train()
        self.average = network.copy()
        self.memory = make_memory(recipe)
        self.steps = 0
        self.restarts = 0
        self.distortable: Distortable = None
        self._recipe, self._loader = recipe, Loader(load, network.hardware)
        self._new_images, self._replayed_images = recipe.fast_batch, recipe.replay_batch
        self._next: Plan | None = None
        self._unread: tuple[Plan, Callable[[], Tensor]] | None = None
        """The last update, and its logits on their way from the GPU."""
        self._backlog: dict[str, Example] = {}
        self._rehearsals_due = 0
        self._open_tasks: list[str | None] = []
        self._task_rules, self._task = TaskRules(network, recipe, load), OpenTask(recipe)
        self.rule = self._task_rules.rule
        self._guard = Guard(network, self.rule.plain, network.hardware.device)
        self._see = network.hardware.compiled(self._see_distorted, recipe.step_images)

    @property
    def loss(self) -> float | None:
        return self._guard.loss

    @property
    def skipped(self) -> int:
        return self._guard.skipped

    @property
    def backlog(self) -> int:
        return len(self._backlog)

    @property
    def step_images(self) -> int:
        return self._new_images + self._replayed_images

    def waiting(self) -> dict[str, str]:
        """The backlog's labels, by id."""
        return {id: example.label for id, example in self._backlog.items()}

    def knows(self, label: str) -> bool:
        """Whether the task-free head has the class."""
        return Class(label) in self.network.head.classes

    def learn(
        self,
        id: str,
        label: str,
        task: str | None = None,
        repeat: bool = False,
        revisited: bool = False,
    ) -> None:
        """Queue a sample for a step, in place of any earlier label of it."""
        head = task if self._recipe.task_aware else None
        self._unplan({id})
        self.memory.discard(id)
        self._task.forget({id})
        self._backlog[id] = Example(id, label, head, repeat, given_task=task, revisited=revisited)
        if self.backlog > self._recipe.max_backlog:
            self._remember(oldest := next(iter(self._backlog.values())))
            self._unplan({oldest.id})

    def forget(self, ids: Set[str]) -> None:
        """Train on these samples no more. What the weights have learned from them stays."""
        self._unplan(ids)
        self.memory.discard_all(ids)
        self._task.forget(ids)
        for id in ids & self._backlog.keys():
            del self._backlog[id]

    def rename(self, old: str, new: str) -> None:
        """A class keeps its row, unless it is merged into one that has a row."""
        self._before_head_changes()
        for network in (self.network, self.average):
            network.head.rename(old, new)
        self.memory.keep_classes({*self.network.head.classes, *(each.name for each in self.memory)})

    def drop_classes_but(self, live: Container[Class]) -> None:
        """A row with no samples would compete with the class that has taken them over."""
        head = self.network.head
        if all(name in live for name in head.classes):
            return
        examples = [*self.memory, *self._backlog.values()]
        in_use = {example.name for example in examples}
        kept = [name for name in head.classes if name in live or name in in_use]
        if len(kept) == len(head.classes):
            return
        self._before_head_changes()
        self.memory.keep_classes({*kept, *in_use})
        columns = torch.tensor([head.classes[name] for name in kept], dtype=torch.long)
        for example in examples:
            example.logits = example.logits[columns[columns < len(example.logits)]]
        dropped = {head.rows[at] for name, at in head.classes.items() if name not in kept}
        group = self.rule.param_groups[-1]
        group["params"] = [each for each in group["params"] if each not in dropped]
        for row in dropped:
            self.rule.state.pop(row, None)
            self.rule.plain.state.pop(row, None)
        for network in (self.network, self.average):
            network.head.keep(kept)

    def _unplan(self, ids: Container[str]) -> None:
        if (plan := self._next) and any(each.id in ids for each in plan.new + plan.replayed):
            self._next = None

    def _before_head_changes(self) -> None:
        self._read_logits()
        self._next = None

    def shrink(self) -> bool:
        """Go on with half the batch after running out of memory. False if it is the smallest."""
        self._guard.abandon()
        before, self._next = self.step_images, None
        self._new_images, self._replayed_images = (
            (each + 1) // 2 for each in (self._new_images, self._replayed_images)
        )
        return self.step_images < before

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
            if not self.knows(label):
                self._add_class(Class(label), direction)
            for network in (self.network, self.average):
                network.head.aim(Class(label), direction)
        self.rule.reanchor(self.network.head.rows)

    def restart_from(self, served: DualNet) -> None:
        """Drop all progress since those weights, the slow learner's included.

        The jump becomes part of this learner's summed updates, and reaches the other that way.
        """
        for network in (self.network, self.average):
            network.load_learned(network.learned() | served.feature_weights())
        self.rule.restart()
        self.restarts += 1

    def step(self, new_classes: bool = True) -> bool:
        """Train on the next new samples, or else rehearse. False means there was nothing to do.

        Without `new_classes`, samples wait until the head has their class.
        """
        recipe, plan, self._next = self._recipe, self._next, None
        new = (plan and plan.new) or self._pick(new_classes)
        plan = plan if plan and plan.new == new else None  # New samples go before a rehearsal.
        may_rehearse = self._rehearsals_due and self.memory and recipe.replay_batch
        if not new and not may_rehearse:
            return False
        if self._task.ends_before(new):
            self._task_rules.end_task(self._task.witnesses)
            self._task.close()
        if new and recipe.task_aware:
            self._close_tasks_but(new)
        for update in range(recipe.updates_per_batch):
            plan = plan or self._plan(new)
            if self._loader.works_ahead and update == recipe.updates_per_batch - 1:
                self._next = self._plan(self._pick(new_classes, but=set(new)))
            if plan:
                self._update(plan)
            plan = None
        self._follow_with_average()
        self.steps += 1
        if new:
            self._earn_rehearsals()
        else:
            self._rehearsals_due -= 1
        self._task.note(new)
        for example in new:
            self._finish_epoch(example)
        return True

    def _pick(self, new_classes: bool, but: Container[Example] = ()) -> list[Example]:
        known, waiting = self.network.head.classes, self._backlog.values()
        ready = (it for it in waiting if (new_classes or it.name in known) and it not in but)
        return self.memory.pick(self._task.next_in_line(ready), self._new_images)

    def _plan(self, new: list[Example]) -> Plan | None:
        replayed = self.memory.draw(self._replayed_images if new else self.step_images, new)
        ids = [example.id for example in new + replayed]
        return Plan(new, replayed, self._loader.start(ids)) if ids else None

    def _finish_epoch(self, example: Example) -> None:
        if (epochs := int(example.progress) + 1) < self._recipe.epochs:
            self._read_logits()
            example.progress = epochs + float(torch.rand(()))
            example.logits = torch.empty(0)  # The last epoch will have a better soft label.
        else:
            self._remember(example)

    def _remember(self, example: Example) -> None:
        del self._backlog[example.id]
        self.memory.offer(example)

    def _update(self, plan: Plan) -> None:
        new = plan.new
        self._guard.before_forward()
        batch = self._forward(new + plan.replayed, plan.pixels())
        # A GPU has long since sent the last logits, and has this pass to work on if it has not.
        self._read_logits()
        self._unread = plan, fetch_later(batch.logits)
        loss = self._loss(batch.part(slice(len(new))), batch.part(slice(len(new), None)))
        loss.backward()
        self._guard.after_backward(loss)
        self.rule.step()
        self.rule.zero_grad()

    def _read_logits(self) -> None:
        """Call this before any use of the soft labels."""
        if self._unread:
            (plan, logits), self._unread = self._unread, None
            if logits().amax(dim=1).isfinite().all():
                self._take_soft_labels(plan, logits())

    def _images(self, examples: list[Example]) -> Tensor:
        return self.network.hardware.images(self._loader.start([it.id for it in examples])())

    def _see_distorted(self, images: Tensor, spare: Tensor | None) -> tuple[Tensor, Tensor]:
        images = augment_labeled(images, self._recipe, spare)
        return images, self.network(images)

    def _forward(self, examples: list[Example], pixels: Tensor) -> Batch:
        hardware = self.network.hardware
        spare = spared([each.label for each in examples], self.distortable, hardware.device)
        images, features = self._see(hardware.images(pixels), spare)
        head, names = self.network.head, [example.name for example in examples]
        for name in dict.fromkeys(names):
            if name not in head.classes:
                self._add_class(name, features[[each == name for each in names]].mean(dim=0))
        logits = head.within([name.task for name in names], head(features))
        targets = send([head.classes[name] for name in names], logits.device)
        return Batch(examples, images, logits, targets)

    def _loss(self, new: Batch, replayed: Batch) -> Tensor:
        """Equation 6. One of the two batches may be empty."""
        loss = new.logits.new_zeros(())
        if new.examples:
            masked = self._recipe.mask_absent_classes
            loss += (masked_cross_entropy if masked else F.cross_entropy)(new.logits, new.targets)
        if replayed.examples:
            loss += self._replay_loss(replayed)
        return loss

    def _replay_loss(self, replayed: Batch) -> Tensor:
        recipe, stored = self._recipe, [example.logits for example in replayed.examples]
        drift = soft_label_loss(replayed.logits, stored, recipe.soft_label_temperature)
        return F.cross_entropy(replayed.logits, replayed.targets) + recipe.soft_label_weight * drift

    def _take_soft_labels(self, plan: Plan, logits: Tensor) -> None:
        """Keep the first logits that get a sample right, and again after the head has grown.

        The paper takes them at the end of each task, which a task-free stream does not have.
        """
        examples = plan.new + plan.replayed
        for example, row, best in zip(examples, logits, logits.argmax(dim=1).tolist(), strict=True):
            is_due = example.task is None and len(example.logits) < len(row)
            if is_due and best == self.network.head.classes[example.name]:
                example.logits = row.clone()

    @torch.no_grad()
    def _close_tasks_but(self, new: list[Example]) -> None:
        """A task ends, and gets its soft labels, when a batch comes that has none of it."""
        tasks = list(dict.fromkeys(example.task for example in new))
        ended, self._open_tasks = set(self._open_tasks).difference(tasks), tasks
        if not ended or not self._recipe.soft_label_weight:
            return
        self._read_logits()
        due = [each for each in self.memory if each.task in ended and not len(each.logits)]
        network, size = self.average, self.step_images
        for examples in (due[start : start + size] for start in range(0, len(due), size)):
            logits = network.head(network(self._images(examples)))
            logits = network.head.within([example.task for example in examples], logits)
            for example, row in zip(examples, logits.cpu(), strict=True):
                example.logits = row.clone()

    def _add_class(self, name: Class, mean_feature: Tensor) -> None:
        mean_feature = mean_feature.nan_to_num(0, 0, 0)
        row = self.network.head.add_class(name, mean_feature)
        self.rule.param_groups[-1]["params"].append(row)
        self.average.head.add_class(name, mean_feature)

    def _follow_with_average(self) -> None:
        self.average.follow(self.network, self._recipe.average_decay)

    def state(self) -> dict[str, Any]:
        self._read_logits()
        return {
            "steps": self.steps,
            "restarts": self.restarts,
            "rehearsals_due": self._rehearsals_due,
            "open_tasks": self._open_tasks,
            "classes": list(self.network.head.classes),
            "backlog": [example.fields() for example in self._backlog.values()],
            "memory": self.memory.state(),
            "network": self.network.learned(),
            "average": self.average.learned(),
            "optimizer": optimizer_state(self.rule.plain, self.network),
            "keeper": self._task_rules.state(),
            "task": self._task.state(self._backlog.values()),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.steps, self._rehearsals_due = state["steps"], state["rehearsals_due"]
        self.restarts, self._open_tasks = state["restarts"], state["open_tasks"]
        width, device = self.network.feature_width, self.network.hardware.device
        for name in state["classes"]:
            self._add_class(Class(*name), torch.zeros(width, device=device))
        self._backlog = {id: Example(id, *rest) for id, *rest in state["backlog"]}
        self.memory.restore(state["memory"])
        self.network.load_learned(state["network"])
        self.average.load_learned(state["average"])
        restore_optimizer(self.rule.plain, self.network, state["optimizer"])
        if "keeper" in state:
            self._task_rules.restore(state["keeper"])
            self._task.restore(state["task"], self._backlog.values())
