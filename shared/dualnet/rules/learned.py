"""Continual learning with an update predictor: Algorithm 2 of "Meta Continual Learning"."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from dualnet.rules.importance import fisher_probe
from dualnet.rules.predictor import UpdatePredictor, encode
from dualnet.rules.rule import Rule

CPU_CHUNK = 2**15
"""Weights whose activations stay in a core's cache."""
GPU_CHUNK = 2**21
USUAL_GRADIENT = 1 / 3
"""Of the root mean square, which a few large gradients make up most of."""
USUAL_DRIFT = 10
"""In steps of the learning rate."""


class Move(NamedTuple):
    """One chunk's part in a step. The first two are views of a parameter and of its `grad`."""

    weights: Tensor
    gradients: Tensor
    inputs: Tensor
    rate: float
    state: Sequence[Tensor] = ()
    """Views of a recurrent predictor's state for these weights."""


class LearnedOptimizer(Rule):
    """The plain optimiser learns the first task. Later ones take θ′ = θ − η · h(g, F, θ*, θ).

    η is the group's `lr`. More `strength` keeps more and learns less. On MNIST, the best is 2 where
    tasks bring new classes, and 0.12 at a quarter of the usual η where they share theirs.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        *,
        predictor: UpdatePredictor | None = None,
        strength: float = 2,
        **options: Any,
    ) -> None:
        if not strength > 0:
            raise ValueError(f"strength must be above 0, and not {strength}.")
        super().__init__(params, lr, **options)
        self.predictor, self.strength = predictor or UpdatePredictor.load(), strength

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """A schedule changes the steps, and not how far a weight may stray."""
        super().add_param_group(param_group)
        param_group.setdefault("reach", USUAL_DRIFT * param_group["lr"])

    def probe(self, logits: Tensor) -> Tensor:
        return fisher_probe(logits, self.predictor.temperature)

    def end_task(self, losses: Iterable[Tensor]) -> None:
        super().end_task(losses)
        self.restart()

    def restart(self) -> None:
        super().restart()
        for state in self.state.values():
            for name in state.keys() - {"importance", "anchor"}:
                del state[name]

    def _step_keeping_tasks(self) -> None:
        if not getattr(self.plain, "found_inf", False):  # The flag that fused optimisers heed.
            for move in self.moves():
                self.make(move)

    @torch.no_grad()
    def make(self, move: Move) -> None:
        outputs, state = self.predictor.to(move.inputs.device).advance(move.inputs)
        move.weights.sub_(outputs.view_as(move.weights), alpha=move.rate)
        for kept, row in zip(move.state, state, strict=True):
            kept.copy_(row.view_as(kept))

    @torch.no_grad()
    def moves(self) -> Iterator[Move]:
        """Take in the gradients, and give the step a chunk at a time."""
        moving = [
            (group, weight, self._take_gradient(weight))
            for group in self.param_groups
            for weight in group["params"]
            if weight.grad is not None and weight.numel() and group["lr"]
        ]
        if not moving:
            return
        # Units come from the whole model, so that its size and its loss's scale do not matter.
        states = [state for _, _, state in moving]
        count = sum(weight.numel() for _, weight, _ in moving)
        units = [
            USUAL_GRADIENT * math.sqrt(_total(states, "gradient", power=2) / count),
            _total(states, "importance", power=1) / count,
            math.sqrt(_total(states, "anchor", power=2) / count),
        ]
        for group, weight, state in moving:
            kept = [state[name] for name in ("importance", "anchor", *self._running())]
            for weights, gradients, *chunk in _chunks(weight, weight.grad.to_dense(), *kept):
                importance, anchor, gradient, *recurrent = chunk
                values = gradient, importance, anchor, weights - anchor
                raw = zip(values, [*units, group["reach"]], strict=True)
                scaled = (each.float() / (unit or 1) for each, unit in raw)
                inputs = encode(*scaled, strength=self.strength)
                if recurrent:
                    inputs = torch.cat([inputs, torch.stack(recurrent).flatten(1).float()])
                yield Move(weights, gradients, inputs, group["lr"], recurrent)

    def _running(self) -> list[str]:
        """What a weight's state gathers in the course of a task. Each has the weight's shape."""
        return ["gradient", *(f"recurrent {row}" for row in range(self.predictor.state_size))]

    def _take_gradient(self, weight: Tensor) -> dict[str, Tensor]:
        state = self._state_of(weight)
        state.update({it: torch.zeros_like(weight) for it in self._running() if it not in state})
        state["gradient"].mul_(self.predictor.momentum).add_(weight.grad)  # type: ignore[arg-type]
        return state


def _total(states: Sequence[dict[str, Tensor]], name: str, power: int) -> float:
    return float(torch.nn.utils.get_total_norm([each[name] for each in states], power)) ** power


def _chunks(*alike: Tensor) -> Iterator[Sequence[Tensor]]:
    """Views of the same places in tensors of one shape, however each is laid out in memory."""
    first = alike[0]
    limit = CPU_CHUNK if first.is_cpu else GPU_CHUNK
    if first.numel() <= limit:
        yield [torch.atleast_1d(each) for each in alike]
    elif len(first) == 1:
        yield from _chunks(*(each[0] for each in alike))
    else:
        rows = max(1, limit // first[0].numel())
        for parts in zip(*(each.split(rows) for each in alike), strict=True):
            yield from _chunks(*parts)
