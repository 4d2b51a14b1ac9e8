"""Counts arithmetic while it happens, at too small a cost to disturb the clock."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from dualnet.model.packed import PackedLinear


class FlopCounter:
    """Of convolutions and linear layers, with the backward passes that they will need."""

    def __init__(self) -> None:
        self.flops = 0

    def __enter__(self) -> Self:
        self._hook = nn.modules.module.register_module_forward_hook(self._count)
        return self

    def __exit__(self, *exception: object) -> None:
        self._hook.remove()

    def _count(self, layer: nn.Module, inputs: Any, output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d | nn.Linear | PackedLinear):
            gradients = layer.weight.requires_grad + inputs[0].requires_grad
            passes = 1 + gradients * torch.is_grad_enabled()
            self.flops += 2 * passes * output.numel() * layer.weight.shape[1:].numel()
