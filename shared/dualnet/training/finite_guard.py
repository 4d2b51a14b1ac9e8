"""Keeps NaN and infinity out of the weights, and failing that, out of Redis and off the disk."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from dualnet.errors import DivergedError


class Guard:
    """Makes a fused optimiser leave out an update that is not finite.

    The verdict stays on the device, so a step never waits for a GPU. `loss` and `skipped` do.
    """

    def __init__(self, model: nn.Module, optimizer: Optimizer, device: torch.device) -> None:
        self._model, self._optimizer = model, optimizer
        self._loss = torch.tensor(math.nan, device=device)
        self._skipped = torch.tensor(0, device=device)
        self._statistics = [each for each in model.buffers() if each.is_floating_point()]

    @property
    def loss(self) -> float | None:
        """Of the last update that was made."""
        return None if math.isnan(loss := float(self._loss)) else loss

    @property
    def skipped(self) -> int:
        return int(self._skipped)

    def before_forward(self) -> None:
        """Which changes the normalisation statistics."""
        self._before = _joined(self._statistics)

    @torch.no_grad()
    def after_backward(self, loss: Tensor) -> None:
        weights = [each for each in self._model.parameters() if each.grad is not None]
        after = _joined(self._statistics)
        # A norm also overflows where Adam's squares would.
        size = nn.utils.get_total_norm([loss, after, *(each.grad for each in weights)])  # type: ignore[list-item]
        spoiled = ~size.isfinite()
        kept = self._before.where(spoiled, after).split([each.numel() for each in self._statistics])
        torch._foreach_copy_(self._statistics, list(map(Tensor.view_as, kept, self._statistics)))
        self._loss, self._skipped = self._loss.where(spoiled, loss), self._skipped + spoiled
        if spoiled.device.type != "mps":
            self._optimizer.found_inf = spoiled.float()  # type: ignore[attr-defined]
        elif spoiled:  # Apple's kernels take no such flag.
            self._model.zero_grad()

    def abandon(self) -> None:
        """Drop what an update has left that ran out of memory, such as one of Adam's moments."""
        self._model.zero_grad()
        for weight, state in list(self._optimizer.state.items()):
            if "step" in state and "exp_avg_sq" not in state:
                del self._optimizer.state[weight]


def all_finite(tensors: Iterable[Tensor]) -> bool:
    """A finite sum says so in one pass, with no copy."""
    return all(each.sum().isfinite() or each.isfinite().all() for each in tensors)


def require_finite(tensors: Iterable[Tensor]) -> None:
    if not all_finite(tensors):
        raise DivergedError("The weights are no longer finite. Lower the learning rates.")


def _joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([each.flatten() for each in tensors])
