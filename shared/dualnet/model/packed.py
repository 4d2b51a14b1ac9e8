"""Layers that no longer learn, laid out once for an x86 processor's matrix kernels.

An ordinary layer is cast and reordered in every pass, which for a lone image costs as much as
the product. These use the oneDNN operators that torch.compile uses for frozen weights. No
gradient passes through them, and they are in no `state_dict`.
"""

import copy
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _Shared(nn.Module):
    def __deepcopy__(self, memo: object) -> Self:
        return self


class PackedLinear(_Shared):
    def __init__(self, layer: nn.Linear, dtype: torch.dtype, gelu: bool = False) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach().to(dtype))
        self.bias = None if layer.bias is None else layer.bias.detach().to(dtype)
        self._activation: tuple[Any, ...] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, inputs: Tensor, added_to: Tensor | None = None) -> Tensor:
        linear, inputs = torch.ops.mkldnn._linear_pointwise, inputs.to(self.weight.dtype)
        outputs: Tensor = (
            linear.default(inputs, self.weight, self.bias, *self._activation)
            if added_to is None
            else linear.binary(inputs, added_to, self.weight, self.bias, "add")
        )
        return outputs


class PackedPatches(_Shared):
    """A convolution whose windows do not overlap, as the matrix product that it is."""

    def __init__(self, layer: nn.Conv2d, dtype: torch.dtype) -> None:
        super().__init__()
        linear = nn.Linear(1, 1, device="meta")
        linear.weight = nn.Parameter(layer.weight.permute(0, 2, 3, 1).flatten(1))
        linear.bias = cast(nn.Parameter, layer.bias)
        self.linear, self._side = PackedLinear(linear, dtype), layer.stride[0]

    def forward(self, maps: Tensor) -> Tensor:
        cells = maps.permute(0, 2, 3, 1).unflatten(2, (-1, self._side))
        patches = cells.unflatten(1, (-1, self._side)).transpose(2, 3).flatten(3)
        outputs: Tensor = self.linear(patches.contiguous())
        return outputs.permute(0, 3, 1, 2)


class PackedBlock(_Shared):
    """timm's transformer block with GELU and layer scales, in a third of the operations.

    The scales are folded into the weights, and the products do the activation and the additions.
    """

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        attention, mlp, ones = block.attn, block.mlp, torch.ones_like(block.ls1.gamma)
        for_queries = torch.cat([attention.scale * ones, ones, ones])
        self.qkv = PackedLinear(_folded(attention.qkv, block.norm1, for_queries), dtype)
        self.proj = PackedLinear(_folded(attention.proj, scale=block.ls1.gamma), dtype)
        self.fc1 = PackedLinear(_folded(mlp.fc1, block.norm2), dtype, gelu=True)
        self.fc2 = PackedLinear(_folded(mlp.fc2, scale=block.ls2.gamma), dtype)
        self._heads, self._eps, self._dtype = attention.num_heads, block.norm1.eps, dtype

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self._dtype)
        qkv = self.qkv(self._normed(tokens)).unflatten(2, (3, self._heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        if self._dtype == torch.bfloat16:  # Two plain products then beat the fused attention.
            mixed = (query @ key.mT).softmax(dim=-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value, scale=1)
        tokens = self.proj(mixed.transpose(1, 2).flatten(2), tokens)
        outputs: Tensor = self.fc2(self.fc1(self._normed(tokens)), tokens)
        return outputs

    def _normed(self, tokens: Tensor) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[2:], eps=self._eps)


@torch.no_grad()
def _folded(
    layer: nn.Linear, norm: nn.LayerNorm | None = None, scale: Tensor | None = None
) -> nn.Linear:
    """A copy that includes the norm's weights and biases before it, and the scale after it."""
    layer = copy.deepcopy(layer)
    if norm is not None:
        layer.bias.add_(layer.weight @ norm.bias)
        layer.weight.mul_(norm.weight)
    if scale is not None:
        layer.bias.mul_(scale)
        layer.weight.mul_(scale[:, None])
    return layer


def pack_layers(module: nn.Module, dtype: torch.dtype) -> None:
    for name, layer in module.named_children():
        # EVA's attention reads its first layer's weights, to add a bias of its own.
        if type(layer) is nn.Linear and not (name == "qkv" and hasattr(module, "q_bias")):
            setattr(module, name, PackedLinear(layer, dtype))
        else:
            pack_layers(layer, dtype)
