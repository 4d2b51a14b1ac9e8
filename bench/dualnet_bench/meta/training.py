"""Algorithm 1: meta-training an update predictor, and choosing among initialisations."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import mean

import torch
from torch import Tensor, nn

from dualnet.rules import LearnedOptimizer, UpdatePredictor
from dualnet.rules.learned import Move
from dualnet.rules.predictor import INPUTS
from dualnet_bench.continual.run import Progress
from dualnet_bench.meta import course
from dualnet_bench.meta.outputs import Outputs
from dualnet_bench.meta.problem import Curriculum, Problem, seed_with

META_RATE = 0.01
META_BETAS = 0.9, 0.99
DRAWN_SHARE = 1 / 8
EPISODES_FOR_EACH_PROBLEM = 4
"""They share a first task, as fitting one teaches the predictor nothing."""

log = logging.getLogger(__name__)

MakeRule = Callable[[Problem], LearnedOptimizer]


def train_and_choose(
    predictors: Sequence[UpdatePredictor],
    curriculum: Curriculum,
    kind: type[LearnedOptimizer],
    steps: int,
    seed: int,
    progress: Progress,
    unroll: int = 1,
) -> UpdatePredictor:
    seed_with("choosing", seed)
    trials, scores = [draw().fit_first_task() for draw in curriculum.trials], []
    for number, predictor in enumerate(predictors, 1):
        make_rule = partial(_make_rule, kind=kind, predictor=predictor)
        seed_with("meta-training", seed, number)
        with progress(f"Initialisation {number}", steps) as advance:
            outputs = train(predictor, curriculum, make_rule, steps, advance, unroll)
        seed_with("choosing", seed)
        accuracies = [_validate(trial.copy(), make_rule) for trial in trials]
        figures = " and ".join(f"{each:.1f}%" for each in accuracies)
        log.info("Initialisation %d scores %s on validation", number, figures)
        scores.append(mean(accuracies))
        predictor.origin = {"validation": accuracies, "outputs": outputs.stages}
    return predictors[scores.index(max(scores))]


def train(
    predictor: UpdatePredictor,
    curriculum: Curriculum,
    make_rule: MakeRule,
    steps: int,
    advance: Callable[[int], object],
    unroll: int = 1,
) -> Outputs:
    """Problems run side by side and out of step, or h would follow the phase of a single one."""
    count, outputs = len(curriculum.lanes), Outputs(steps)
    lanes = [
        _windows(draw, make_rule, unroll, first_share=number / count)
        for number, draw in enumerate(curriculum.lanes, 1)
    ]
    optimizer = torch.optim.Adam(predictor.parameters(), META_RATE, META_BETAS)
    for step in range(steps):
        gradients = []
        for window in map(next, lanes):
            outputs.note(step, predictor, window[0])
            gradients.append(meta_gradient(predictor, *window))
        for weight, *parts in zip(predictor.parameters(), *gradients, strict=True):
            weight.grad = sum(parts)
        optimizer.param_groups[0]["lr"] = META_RATE * min(1, 2 * (1 - step / steps))
        optimizer.step()
        advance(1)
    return outputs


def meta_gradient(predictor: UpdatePredictor, *steps: Sequence[Move]) -> list[Tensor]:
    """Truncated backpropagation through time, of the sum of the losses after these steps.

    It flows through θ′ = θ − η · h and the recurrent state, and not through h's other inputs.
    It has length 1, or a task's first steps, whose loss is high, would outweigh all others.
    """
    weights = list(predictor.parameters())
    for weight in weights:
        weight.grad = torch.zeros_like(weight)  # One step alone does not reach the cell.
    for moves in zip(*steps, strict=True):
        # A move's gradients are now those at θ′, and its update stays in every later θ.
        later = torch.stack([move.gradients.flatten() for move in moves[::-1]]).cumsum(0).flip(0)
        slopes = later * later.new_tensor([[-move.rate] for move in moves])
        # A draw that favours the few large terms has the whole sum's mean, at far less cost.
        sizes = slopes.abs().sum(dim=0)
        chances = (DRAWN_SHARE * sizes / sizes.mean()).clamp_(max=1)
        drawn = (torch.rand_like(chances) < chances).nonzero()[:, 0]
        state, updates = moves[0].inputs[INPUTS:, drawn], []
        for move in moves:
            update, state = predictor.advance(torch.cat([move.inputs[:INPUTS, drawn], state]))
            updates.append(update)
        torch.stack(updates).backward(slopes[:, drawn] / chances[drawn])
    gradients = [each.grad for each in weights if each.grad is not None]
    length = nn.utils.get_total_norm(gradients)
    return [(gradient / length).nan_to_num(0, 0, 0) for gradient in gradients]


def _windows(
    draw: Callable[[], Problem], make_rule: MakeRule, unroll: int, first_share: float
) -> Iterator[list[list[Move]]]:
    """Up to `unroll` steps at a time, of one task."""
    for count in itertools.count():
        if count % EPISODES_FOR_EACH_PROBLEM == 0:
            fitted = draw().fit_first_task()
        problem, regime = fitted.copy(), fitted.regime
        if not count:
            shorter = regime._replace(steps=max(1, round(first_share * regime.steps)))
            problem = problem._replace(regime=shorter)
        steps = episode(problem, make_rule(problem))
        for _ in problem.tasks[1:]:
            task = itertools.islice(steps, problem.regime.steps)
            while window := list(itertools.islice(task, unroll)):
                yield window


def episode(problem: Problem, rule: LearnedOptimizer) -> Iterator[list[Move]]:
    """After each step, back-propagate the loss of all tasks so far, on fresh batches."""
    for number in range(1, len(problem.tasks)):
        problem.end_task(rule, number - 1)
        seen = problem.tasks[: number + 1]
        share = -(-2 * problem.regime.batch // len(seen))
        for _ in problem.gradients(rule, number):
            moves = list(rule.moves())
            for move in moves:
                rule.make(move)
            rule.zero_grad(set_to_none=False)  # The moves are to see the new gradients.
            problem.model.eval().loss(*(task.train.draw(share) for task in seen)).backward()
            yield moves


def _make_rule(
    problem: Problem, kind: type[LearnedOptimizer], predictor: UpdatePredictor
) -> LearnedOptimizer:
    return problem.model.optimizer(kind, predictor=predictor, strength=problem.regime.strength)


def _validate(problem: Problem, make_rule: MakeRule) -> float:
    rule = make_rule(problem)
    for number in range(1, len(problem.tasks)):
        checks = course.learn(problem, rule, number, advance=lambda: None)
    return mean(course.best(checks).accuracies)
