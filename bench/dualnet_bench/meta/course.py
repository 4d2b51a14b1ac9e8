"""Algorithm 2: learning the tasks after the first, each up to its best point on validation."""

import copy
from collections.abc import Callable, Iterable
from statistics import mean
from typing import NamedTuple

from torch import Tensor

from dualnet.rules import LearnedOptimizer, Rule
from dualnet_bench.meta.problem import Problem


class Check(NamedTuple):
    step: int
    """Counted from the end of the first task."""
    accuracies: list[float]
    """On the validation images of each task so far."""


class Blind(LearnedOptimizer):
    """The learned rule with zeros for F and θ*."""

    def end_task(self, losses: Iterable[Tensor]) -> None:
        super().end_task(losses)
        for state in self.state.values():
            state["importance"].zero_()
            state["anchor"].zero_()


def learn(
    problem: Problem, optimizer: Rule, number: int, advance: Callable[[], object]
) -> list[Check]:
    """End the task before that one, learn it, and leave the model at its best check."""
    regime, checks = problem.regime, list[Check]()
    problem.end_task(optimizer, number - 1)
    for step in problem.gradients(optimizer, number):
        optimizer.step()
        advance()
        if step * regime.checks % regime.steps < regime.checks:
            checks.append(Check((number - 1) * regime.steps + step, problem.validate(number)))
            if best(checks) is checks[-1]:
                weights = copy.deepcopy(problem.model.state_dict())
    problem.model.load_state_dict(weights)
    return checks


def best(checks: Iterable[Check]) -> Check:
    return max(checks, key=lambda check: mean(check.accuracies))
