"""How much each weight matters to a task: the mean square of its gradient."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from dualnet.errors import DivergedError
from dualnet.training.finite_guard import all_finite

FLAT_TEMPERATURE = 100
"""Gives the classes to come some probability, so that importance guards their logits too."""


def mean_squared_gradients(losses: Iterable[Tensor], weights: Sequence[Tensor]) -> list[Tensor]:
    totals, count = [torch.zeros_like(weight, dtype=torch.float32) for weight in weights], 0
    with torch.enable_grad():
        for loss in losses:
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
            for total, gradient in zip(totals, gradients, strict=True):
                total.add_(gradient.detach().to_dense().float().square())
            count += 1
    if not count:
        raise ValueError("Importance needs the loss of at least one batch of the task.")
    means = [total.div_(count).to(weight) for total, weight in zip(totals, weights, strict=True)]
    if not all_finite(means):
        raise DivergedError("The task's squared gradients are not finite. Check its losses.")
    return means


def fisher_probe(logits: Tensor, temperature: float = 1) -> Tensor:
    """A scalar whose squared gradient is, on average, one sample's Fisher information.

    The gradient of a drawn label's loss has the covariance diag(p) − ppᵀ. So has this direction,
    which takes no label and no rare draw. Its mean is zero, so one pass serves a whole batch.
    """
    p = (logits.detach().float() / temperature).softmax(dim=-1)
    direction = p.sqrt() * torch.randn_like(p).sign()
    direction -= p * direction.sum(dim=-1, keepdim=True)
    return (logits.nan_to_num(neginf=0) * direction).sum() / math.sqrt(len(logits))
