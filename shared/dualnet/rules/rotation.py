"""A change of basis that suits rules with one importance for each weight.

It follows Liu et al., "Rotate your Networks" (2018). Old tasks feel a linear layer's change only
along the directions that their inputs took. In the eigenbasis of those inputs, each such direction
is a column of weights, and a rule can hold those few columns and leave the others free.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor, nn

from dualnet.rules.rule import Rule


class Rotated(nn.Module):
    """A linear layer that sees its inputs in another basis. At first that is their own."""

    basis: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("basis", torch.eye(layer.in_features).to(layer.weight))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.layer(inputs @ self.basis)
        return outputs


@torch.no_grad()
def end_task_and_rotate(model: nn.Module, optimizer: Rule, losses: Iterable[Tensor]) -> None:
    """`optimizer.end_task`, and a turn of each `Rotated` layer that leaves its outputs alone.

    `losses` must be a generator, as the layers' inputs are noted while it runs the model.
    """
    if isinstance(losses, Sequence):
        raise TypeError("The losses must come from a generator that runs the model.")
    layers = [each for each in model.modules() if isinstance(each, Rotated)]
    earlier = {each: optimizer.decay * _by_column(optimizer, each.layer) for each in layers}
    with _noting_inputs([each.layer for each in layers]) as moments:
        optimizer.end_task(losses)
    for rotated, kept in earlier.items():
        layer = rotated.layer
        if layer.weight not in optimizer.state or not moments[layer].any():
            continue
        added = (_by_column(optimizer, layer) - kept).sum()
        importance = kept.diag() + added * moments[layer] / moments[layer].trace()
        values, turn = torch.linalg.eigh(importance)
        for matrix in (rotated.basis, layer.weight):
            matrix.copy_(matrix.float() @ turn)
        # All units get the same, or one that old tasks left silent could start to answer them.
        optimizer.state[layer.weight]["importance"].copy_(values.clamp(min=0))
        if state := optimizer.state.get(layer.bias):
            state["importance"].fill_(state["importance"].mean())
    optimizer.restart()


def _by_column(optimizer: Rule, layer: nn.Linear) -> Tensor:
    state = optimizer.state.get(layer.weight)
    return (state["importance"] if state else torch.zeros_like(layer.weight)).float().mean(dim=0)


@contextlib.contextmanager
def _noting_inputs(layers: Sequence[nn.Linear]) -> Iterator[dict[nn.Linear, Tensor]]:
    """Sums x xᵀ over each layer's inputs x."""
    moments = {it: torch.zeros(2 * [it.in_features], device=it.weight.device) for it in layers}

    def note(layer: nn.Linear, arguments: tuple[Tensor]) -> None:
        rows = arguments[0].detach().reshape(-1, layer.in_features).float()
        moments[layer].addmm_(rows.T, rows)

    with contextlib.ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(note))
        yield moments
