"""Two writers, one backbone: each learner computes with φ = φ₀ + S + F.

S and F are the running sums of the slow and the fast learner's own updates. A learner
publishes only its own sum, so a repeated, skipped or late snapshot loses nothing.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

Weights = Mapping[str, Tensor]


class Stamp(NamedTuple):
    """Orders one writer's snapshots."""

    epoch: int
    """Names φ₀."""
    start: int
    """Counts the writer's starts, so that one resumed from an old checkpoint is still heard."""
    counter: int


class Snapshot(NamedTuple):
    stamp: Stamp
    weights: Weights


class SharedWeights:
    """One learner's side of the exchange. It changes the given parameters in place."""

    base: Snapshot
    other: Snapshot

    def __init__(self, parameters: Weights, base: Snapshot) -> None:
        self._parameters = parameters
        self._reset(base)

    @classmethod
    def of(cls, parameters: Weights, epoch: int = 0) -> Self:
        """With the parameters, as they are now, for φ₀."""
        return cls(parameters, Snapshot(Stamp(epoch, 0, 0), parameters))

    @property
    def epoch(self) -> int:
        return self.base.stamp.epoch

    @torch.no_grad()
    def own_sum(self) -> dict[str, Tensor]:
        """Whatever φ₀ and the other learner do not account for, weight decay included."""
        return {
            name: (value - self.base.weights[name]).sub_(self.other.weights[name])
            for name, value in self._parameters.items()
        }

    def is_news(self, stamp: Stamp) -> bool:
        return stamp.epoch == self.epoch and stamp > self.other.stamp

    @torch.no_grad()
    def receive(self, snapshot: Snapshot) -> bool:
        """Take in the other learner's sum, unless it is old or of another epoch."""
        if not self.is_news(snapshot.stamp):
            return False
        # In place, as new tensors every few seconds would scatter the heap.
        for name, value in self._parameters.items():
            base, other = self.base.weights[name], self.other.weights[name]
            value.sub_(base).sub_(other).add_(other.copy_(snapshot.weights[name])).add_(base)
        self.other = self.other._replace(stamp=snapshot.stamp)
        return True

    def state(self) -> dict[str, Any]:
        return {
            "base": self.base._asdict(),
            "other": self.other._asdict(),
            "own": self.own_sum(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        base, other = (
            Snapshot(Stamp(*state[part]["stamp"]), state[part]["weights"])
            for part in ("base", "other")
        )
        self._reset(base)
        self._compose(state["own"], other)

    def _reset(self, base: Snapshot) -> None:
        self.base = self._keep(base)
        zeros = {name: torch.zeros_like(value) for name, value in self._parameters.items()}
        self._compose(zeros, Snapshot(Stamp(self.epoch, 0, 0), zeros))

    @torch.no_grad()
    def _compose(self, own: Weights, other: Snapshot) -> None:
        self.other = self._keep(other)
        for name, value in self._parameters.items():
            value.copy_(own[name]).add_(self.other.weights[name]).add_(self.base.weights[name])

    @torch.no_grad()
    def _keep(self, snapshot: Snapshot) -> Snapshot:
        weights = {
            name: torch.empty_like(value).copy_(snapshot.weights[name])
            for name, value in self._parameters.items()
        }
        return Snapshot(snapshot.stamp, weights)
