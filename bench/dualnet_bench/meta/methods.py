"""How each method learns a problem's later tasks. All start from the same first task."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from dualnet.rules import Ewc, LearnedOptimizer, Rule, UpdatePredictor
from dualnet.rules.importance import FLAT_TEMPERATURE, mean_squared_gradients
from dualnet_bench.meta import course
from dualnet_bench.meta.course import Blind, Check
from dualnet_bench.meta.plan import Method, Setting
from dualnet_bench.meta.problem import Problem

LEAST_MIXES = 12
LEAST_IMM_STEPS = 600
"""It averages finished models, so a short task would hurt it more than the others."""
LEAST_FISHER = 1e-12

Advance = Callable[[], object]


def lessons(
    problem: Problem, method: Method, setting: Setting, h: UpdatePredictor, advance: Advance
) -> Iterator[list[Check]]:
    """After each task, the model is the one that validation chose."""
    if method in (Method.mean_imm, Method.mode_imm):
        yield from _match_moments(problem, setting, method is Method.mode_imm, advance)
        return
    if method is Method.sgd_untuned:
        problem = problem._replace(regime=problem.regime._replace(checks=1))
    options: dict[str, Any] = setting._asdict()
    match method:
        case Method.sgd | Method.sgd_untuned:
            rule = problem.model.optimizer(Rule, lr=setting.lr, plain=torch.optim.SGD)
        case Method.ewc:
            rule = problem.model.optimizer(Ewc, **options)
        case Method.rotated_ewc:
            problem.model.allow_rotation()
            rule = problem.model.optimizer(Ewc, temperature=FLAT_TEMPERATURE, **options)
        case _:
            kind = Blind if method is Method.blind else LearnedOptimizer
            decay = 0 if method is Method.last_task else 1
            rule = problem.model.optimizer(kind, predictor=h, decay=decay, **options)
    for number in range(1, len(problem.tasks)):
        yield course.learn(problem, rule, number, advance)


def _match_moments(
    problem: Problem, setting: Setting, by_fisher: bool, advance: Advance
) -> Iterator[list[Check]]:
    """Lee et al.: learn each task from the last one's weights and near them, then average all.

    Validation chooses the newest task's share, as it chooses the other methods' last step.
    """
    weights, regime = list(problem.model.parameters()), problem.regime
    problem = problem._replace(regime=regime._replace(steps=max(regime.steps, LEAST_IMM_STEPS)))
    rule = problem.model.optimizer(Ewc, decay=0, **setting._asdict())

    def moments(number: int) -> tuple[Tensor, Tensor]:
        mean = parameters_to_vector(weights).detach()
        if not by_fisher:
            return mean, torch.ones_like(mean)
        fisher = mean_squared_gradients(problem.probes(rule, number), weights)
        return mean, parameters_to_vector(fisher) + LEAST_FISHER

    learned, mixes = [moments(0)], max(regime.checks, LEAST_MIXES)
    for number in range(1, len(problem.tasks)):
        vector_to_parameters(learned[-1][0].clone(), weights)
        rule.end_task([parameters_to_vector(weights).sum()])  # All weights matter alike.
        for _ in problem.gradients(rule, number):
            rule.step()
            advance()
        learned.append(moments(number))
        checks = {}
        for share in torch.linspace(0, 1, mixes + 2)[1:-1].tolist():
            vector_to_parameters(average(learned, share), weights)
            checks[share] = Check(number * regime.steps, problem.validate(number))
        share = next(key for key, each in checks.items() if each is course.best(checks.values()))
        vector_to_parameters(average(learned, share), weights)
        yield [checks[share]]


def average(learned: Sequence[tuple[Tensor, Tensor]], newest_share: float) -> Tensor:
    means, precisions = map(torch.stack, zip(*learned, strict=True))
    precisions[:-1] *= (1 - newest_share) / (len(learned) - 1)
    precisions[-1] *= newest_share
    return (means * precisions).sum(dim=0) / precisions.sum(dim=0)
