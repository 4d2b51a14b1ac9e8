"""The paper's problems: a perceptron, and digits whose pixels are permuted."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.errors import InputError
from dualnet.sources import Source
from dualnet_bench.meta.plan import Kind
from dualnet_bench.meta.problem import Curriculum, Examples, Model, Problem, Regime, Task
from dualnet_bench.meta.reading import read_examples, read_task

SIDE = 28
DIGITS = 10
VALIDATION_SHARE = 0.05
WIDTH = 800
TASKS = {Kind.disjoint: 2, Kind.shuffled: 3, Kind.ten: 10, Kind.long: 3}
_SHARED = Regime(batch=128, first_steps=1000, steps=0, tapered=True, probes=40, probe_batch=64)
REGIMES = {
    Kind.disjoint: _SHARED._replace(steps=200, checks=40, strength=2),
    Kind.shuffled: _SHARED._replace(steps=800, checks=8, strength=0.5),
    Kind.ten: _SHARED._replace(steps=400, checks=2, strength=0.5),
    Kind.long: _SHARED._replace(
        first_steps=2500, steps=2500, checks=2, strength=0.5, smoothing=0.1
    ),
}


class Perceptron(Model):
    def __init__(self, width: int, smoothing: float = 0) -> None:
        super().__init__()
        self.smoothing = smoothing
        hidden = nn.Linear(SIDE * SIDE, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        self.layers = nn.Sequential(*hidden, nn.Linear(width, DIGITS))

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.layers(pixels / 255)
        return logits

    def step_loss(self, batch: Examples) -> Tensor:
        return F.cross_entropy(self(batch.inputs), batch.targets, label_smoothing=self.smoothing)


class View(NamedTuple):
    """What makes a task of the digits."""

    order: Tensor
    classes: range

    def of(self, digits: Examples) -> Examples:
        inputs, targets = digits.of_classes(self.classes)
        return Examples(inputs.index_select(1, self.order), targets)


def draw_views(kind: Kind) -> list[View]:
    if kind is Kind.disjoint:
        order = torch.randperm(SIDE * SIDE)
        return [View(order, range(5)), View(order, range(5, DIGITS))]
    return [View(torch.randperm(SIDE * SIDE), range(DIGITS)) for _ in range(TASKS[kind])]


def make_problem(digits: Task, views: list[View], width: int, regime: Regime) -> Problem:
    tasks = [Task(*map(view.of, digits)) for view in views]
    return Problem(Perceptron(width, regime.smoothing), tasks, regime)


def curriculum(source: Source, kinds: list[Kind], task_steps: int) -> Curriculum:
    """A half-width perceptron teaches as much for a third of the work. Trials use the whole."""
    digits = read_training(source)

    def draw(kind: Kind, width: int, steps: int) -> Problem:
        return make_problem(digits, draw_views(kind), width, REGIMES[kind]._replace(steps=steps))

    lanes = [partial(draw, kind, WIDTH // 2, task_steps) for kind in kinds]
    trials = [partial(draw, kind, WIDTH, REGIMES[kind].steps) for kind in kinds]
    return Curriculum(2 * lanes, trials)


def read_training(source: Source) -> Task:
    if len(source.classes) != DIGITS:
        raise InputError(f"This needs the ten classes of MNIST, and not {len(source.classes)}.")
    return Task(*map(_in_grey, read_task(source, SIDE, VALIDATION_SHARE)))


def read_test(source: Source, classes: list[str]) -> Examples:
    return _in_grey(read_examples(source, SIDE, classes))


def _in_grey(examples: Examples) -> Examples:
    return Examples(examples.inputs[..., 1].flatten(1).contiguous(), examples.targets)
