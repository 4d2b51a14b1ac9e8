"""A model with a sequence of tasks, and the steps in which it learns one."""

import copy
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.rules import Rotated, Rule, end_task_and_rotate

RuleT = TypeVar("RuleT", bound=Rule)

SCORED_AT_ONCE = 250


class Examples(NamedTuple):
    inputs: Tensor
    targets: Tensor

    def at(self, rows: Tensor) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows])

    def of_classes(self, classes: Sequence[int]) -> "Examples":
        return self.at(torch.isin(self.targets, torch.tensor(classes)))

    def draw(self, count: int) -> "Examples":
        return self.at(torch.randint(len(self.targets), (count,)))


class Task(NamedTuple):
    train: Examples
    validation: Examples


class Model(nn.Module):
    """Maps examples' inputs to logits."""

    def optimizer(self, kind: Callable[..., RuleT], **options: Any) -> RuleT:
        return kind(self.parameters(), **options)

    def allow_rotation(self) -> None:
        for module in list(self.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    module.add_module(name, Rotated(child))

    def begin(self, task: Task) -> list[nn.Parameter]:
        """Get ready for a task, and give the weights that this has added."""
        return []

    def loss(self, *batches: Examples) -> Tensor:
        inputs, targets = map(torch.cat, zip(*batches, strict=True))
        logits = self(inputs)
        return F.cross_entropy(logits, targets.to(logits.device))

    def step_loss(self, batch: Examples) -> Tensor:
        """What a step descends. Meta-training judges it by the plain loss."""
        return self.loss(batch)

    @torch.no_grad()
    def accuracy(self, examples: Examples) -> float:
        self.eval()
        answers = [self(each).argmax(dim=1) for each in examples.inputs.split(SCORED_AT_ONCE)]
        return 100 * float((torch.cat(answers).cpu() == examples.targets).double().mean())


class Regime(NamedTuple):
    batch: int
    first_steps: int
    steps: int
    """Of each later task."""
    tapered: bool
    """Rates fall to zero over a task's second half."""
    probes: int
    """Batches that a task's importance is measured on."""
    probe_batch: int
    checks: int = 1
    """Points in a later task at which it may stop."""
    strength: float = 2
    """The learned rule's, in meta-training."""
    smoothing: float = 0
    """Of the labels that a perceptron's steps descend."""


class Problem(NamedTuple):
    model: Model
    tasks: list[Task]
    regime: Regime

    def fit_first_task(self) -> "Problem":
        """With the plain optimiser, as there is nothing to keep yet."""
        optimizer = self.model.optimizer(Rule)
        for _ in self.gradients(optimizer, number=0):
            optimizer.step()
        return self

    def copy(self) -> "Problem":
        return self._replace(model=copy.deepcopy(self.model))

    def gradients(self, optimizer: Rule, number: int) -> Iterator[int]:
        """Count a task's batches from 1, and leave the step on each to the caller."""
        task, regime, groups = self.tasks[number], self.regime, optimizer.param_groups
        steps = regime.steps if number else regime.first_steps
        groups[-1]["params"] += self.model.begin(task)
        for step in range(steps):
            for group in groups:
                share = min(1, 2 * (1 - step / steps)) if regime.tapered else 1
                group["lr"] = share * group.setdefault("initial_lr", group["lr"])
            optimizer.zero_grad()
            self.model.train().step_loss(task.train.draw(regime.batch)).backward()
            yield step + 1

    def probes(self, optimizer: Rule, number: int) -> Iterator[Tensor]:
        for _ in range(self.regime.probes):
            batch = self.tasks[number].train.draw(self.regime.probe_batch)
            yield optimizer.probe(self.model.eval()(batch.inputs))

    def end_task(self, optimizer: Rule, number: int) -> None:
        if any(isinstance(each, Rotated) for each in self.model.modules()):
            end_task_and_rotate(self.model, optimizer, self.probes(optimizer, number))
        else:
            optimizer.end_task(self.probes(optimizer, number))

    def validate(self, number: int) -> list[float]:
        """The accuracy on each task up to that one."""
        return [self.model.accuracy(task.validation) for task in self.tasks[: number + 1]]


class Curriculum(NamedTuple):
    """Ways to draw problems: to meta-train on side by side, and to choose a predictor by."""

    lanes: Sequence[Callable[[], Problem]]
    trials: Sequence[Callable[[], Problem]]


def seed_with(*purpose: object) -> None:
    """Meta-training, tuning and testing each name themselves, so they share no draw."""
    torch.manual_seed(random.Random(repr(purpose)).getrandbits(63))
