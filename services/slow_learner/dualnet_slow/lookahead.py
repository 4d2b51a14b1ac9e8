"""Lookahead (Equations 3 and 4): take K steps, then keep the share β of the way."""

import torch
from torch import Tensor, optim


class Lookahead:
    """A round starts from whatever the weights then are, so they may change between rounds."""

    def __init__(self, inner: optim.Optimizer, steps: int, rate: float) -> None:
        self.inner = inner
        self._steps, self._rate = steps, rate
        self._parameters: list[Tensor] = [
            parameter for group in inner.param_groups for parameter in group["params"]
        ]
        self._starts = [torch.empty_like(parameter) for parameter in self._parameters]
        self._taken = 0

    @property
    def between_rounds(self) -> bool:
        return self._taken == 0

    @torch.no_grad()
    def step(self) -> None:
        if self.between_rounds:
            torch._foreach_copy_(self._starts, self._parameters)
        self.inner.step()
        self._taken += 1
        if self._taken == self._steps:
            self.end_round()

    @torch.no_grad()
    def end_round(self) -> None:
        """φ ← φ + β (φ_K − φ). Ending a round early is allowed."""
        if not self.between_rounds:
            torch._foreach_lerp_(self._parameters, self._starts, 1 - self._rate)
            self._taken = 0
