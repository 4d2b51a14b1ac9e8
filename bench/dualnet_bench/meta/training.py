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
) -> UpdatePredictor:
    seed_with("choosing", seed)
    trials, scores = [draw().fit_first_task() for draw in curriculum.trials], []
    for number, predictor in enumerate(predictors, 1):
        make_rule = partial(_make_rule, kind=kind, predictor=predictor)
        seed_with("meta-training", seed, number)
        with progress(f"Initialisation {number}", steps) as advance:
            outputs = train(predictor, curriculum, make_rule, steps, advance)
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
) -> Outputs:
    """Problems run side by side and out of step, or h would follow the phase of a single one."""
    count, outputs = len(curriculum.lanes), Outputs(steps)
    lanes = [
        _episodes(draw, make_rule, first_share=number / count)
        for number, draw in enumerate(curriculum.lanes, 1)
    ]
    optimizer = torch.optim.Adam(predictor.parameters(), META_RATE, META_BETAS)
    for step in range(steps):
        gradients = []
        for moves in map(next, lanes):
            outputs.note(step, predictor, moves)
            gradients.append(meta_gradient(predictor, moves))
        for weight, *parts in zip(predictor.parameters(), *gradients, strict=True):
            weight.grad = sum(parts)
        optimizer.param_groups[0]["lr"] = META_RATE * min(1, 2 * (1 - step / steps))
        optimizer.step()
        advance(1)
    return outputs


def meta_gradient(predictor: UpdatePredictor, moves: Sequence[Move]) -> list[Tensor]:
    """Through θ′ = θ − η · h alone, where the moves' gradients are now those of the loss at θ′.

    It has length 1, or a task's first steps, whose loss is high, would outweigh all others.
    """
    predictor.zero_grad()
    for move in moves:
        # A draw that favours the few large terms has the whole sum's mean, at far less cost.
        slopes = -move.rate * move.gradients.flatten()
        chances = (DRAWN_SHARE * slopes.abs() / slopes.abs().mean()).clamp_(max=1)
        drawn = (torch.rand_like(chances) < chances).nonzero()[:, 0]
        predictor(move.inputs[:, drawn]).backward(slopes[drawn] / chances[drawn])
    gradients = [each.grad for each in predictor.parameters() if each.grad is not None]
    length = nn.utils.get_total_norm(gradients)
    return [(gradient / length).nan_to_num(0, 0, 0) for gradient in gradients]


def _episodes(
    draw: Callable[[], Problem], make_rule: MakeRule, first_share: float
) -> Iterator[list[Move]]:
    for count in itertools.count():
        if count % EPISODES_FOR_EACH_PROBLEM == 0:
            fitted = draw().fit_first_task()
        problem, regime = fitted.copy(), fitted.regime
        if not count:
            shorter = regime._replace(steps=max(1, round(first_share * regime.steps)))
            problem = problem._replace(regime=shorter)
        yield from episode(problem, make_rule(problem))


def episode(problem: Problem, rule: LearnedOptimizer) -> Iterator[list[Move]]:
    """After each step, back-propagate the loss of all tasks so far, on fresh batches."""
    for number in range(1, len(problem.tasks)):
        rule.end_task(problem.probes(rule, number - 1))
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
