"""Linear layers that no longer learn, laid out once for an x86 processor's matrix kernels.

An ordinary one is cast and reordered in every pass, which for a lone image costs as much as
the product. These are the two oneDNN operators that torch.compile uses for frozen weights.
"""

from typing import Self

import torch
from torch import Tensor, nn


class PackedLinear(nn.Module):
    """No gradient passes through it, and it is in no `state_dict`."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype))
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        operands = inputs.to(self.weight.dtype), self.weight, self.bias
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(*operands, "none", [], "")
        return outputs

    def __deepcopy__(self, memo: object) -> Self:
        return self


def pack_layers(module: nn.Module, dtype: torch.dtype) -> None:
    for name, layer in module.named_children():
        # EVA's attention reads its first layer's weights, to add a bias of its own.
        if type(layer) is nn.Linear and not (name == "qkv" and hasattr(module, "q_bias")):
            setattr(module, name, PackedLinear(layer, dtype))
        else:
            pack_layers(layer, dtype)
