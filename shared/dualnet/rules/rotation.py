"""A change of basis that suits rules with one importance for each weight.

It follows Liu et al., "Rotate your Networks" (2018). Old tasks feel a linear layer's change only
along the directions that their inputs took. In the eigenbasis of those inputs, each such direction
is a column of weights, and a rule can hold those few columns and leave the others free.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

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


def end_task_and_rotate(model: nn.Module, optimizer: Rule, losses: Iterable[Tensor]) -> None:
    """`optimizer.end_task`, and a turn of each `Rotated` layer that leaves its outputs alone.

    `losses` must be a generator that runs the model, as the layers' inputs are noted meanwhile.
    """
    layers = [it for it in model.modules() if isinstance(it, Rotated)]
    layers = [it for it in layers if it.layer.weight.requires_grad]
    kept = {each: optimizer.decay * _by_column(optimizer, each.layer) for each in layers}
    # A compiled graph would skip the hooks.
    with _noting_inputs(layers) as moments, torch.compiler.set_stance("force_eager"):
        optimizer.end_task(_once_noted(losses, moments))
    for each, seen in moments.items():
        if each.layer.weight in optimizer.state and seen.any():
            with torch.no_grad(), torch.autocast(seen.device.type, enabled=False):
                _turn(each, optimizer, kept[each], seen)
    torch.clear_autocast_cache()  # It holds the weights from before the turn.
    optimizer.restart()


def _turn(rotated: Rotated, optimizer: Rule, kept: Tensor, moments: Tensor) -> None:
    """The new task's importance is spread over the directions as its inputs were."""
    layer = rotated.layer
    added = (_by_column(optimizer, layer) - kept).sum()
    values, turn = torch.linalg.eigh(kept.diag() + added * moments / moments.trace())
    for matrix in (rotated.basis, layer.weight):
        matrix.copy_(_precise(matrix) @ turn)
    # All units get the same, or one that old tasks left silent could start to answer them.
    optimizer.state[layer.weight]["importance"].copy_(values.clamp(min=0))
    if state := optimizer.state.get(layer.bias):
        state["importance"].fill_(state["importance"].mean())


def _by_column(optimizer: Rule, layer: nn.Linear) -> Tensor:
    state = optimizer.state.get(layer.weight)
    return _precise(state["importance"] if state else torch.zeros_like(layer.weight)).mean(dim=0)


@contextlib.contextmanager
def _noting_inputs(layers: Sequence[Rotated]) -> Iterator[dict[Rotated, Tensor]]:
    """Sums x xᵀ over each layer's inputs x, in its present basis."""
    moments: dict[Rotated, Tensor] = {}

    def note(rotated: Rotated, layer: nn.Linear, arguments: tuple[Tensor]) -> None:
        rows = _precise(arguments[0].detach()).reshape(-1, layer.in_features)
        moments.setdefault(rotated, rows.new_zeros(rotated.basis.shape)).addmm_(rows.T, rows)

    with contextlib.ExitStack() as hooks:
        for each in layers:
            hooks.enter_context(each.layer.register_forward_pre_hook(partial(note, each)))
        yield moments


def _once_noted(losses: Iterable[Tensor], moments: dict[Rotated, Tensor]) -> Iterator[Tensor]:
    """Fails before the optimiser has changed."""
    for loss in losses:
        if not moments:
            raise ValueError(
                "No Rotated layer that learns has run. "
                "The losses must come from a generator that runs the model."
            )
        yield loss


def _precise(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
