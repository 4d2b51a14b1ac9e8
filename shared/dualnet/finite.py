"""Keeps NaN and infinity out of the weights, and failing that, out of Redis and off the disk."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from dualnet.errors import DivergedError


class Guard:
    """Make one before a forward pass, which changes the normalisation statistics."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._statistics = [each for each in model.buffers() if each.is_floating_point()]
        self._before = [each.clone() for each in self._statistics]

    @torch.no_grad()
    def allows_step(self, loss: Tensor) -> bool:
        """Ask after the backward pass. If not, the statistics are as they were."""
        gradients = [each.grad for each in self._model.parameters() if each.grad is not None]
        # A norm also overflows where Adam's squares would.
        if nn.utils.get_total_norm([loss, *gradients, *self._statistics]).isfinite():
            return True
        for statistic, before in zip(self._statistics, self._before, strict=True):
            statistic.copy_(before)
        return False


def all_finite(tensors: Iterable[Tensor]) -> bool:
    return all(each.isfinite().all() for each in tensors)


def require_finite(tensors: Iterable[Tensor]) -> None:
    if not all_finite(tensors):
        raise DivergedError("The weights are no longer finite. Lower the learning rates.")
