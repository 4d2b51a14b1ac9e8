"""Fused optimisers, and their state in a form that a checkpoint can hold."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn, optim

from dualnet.recipe import OptimizerName


def optimizer_kind(name: OptimizerName, weight_decay: float = 0) -> Callable[..., optim.Optimizer]:
    kind = {"adamw": optim.AdamW, "sgd": optim.SGD}[name]
    return partial(kind, weight_decay=weight_decay, fused=True)


def optimizer_state(optimizer: optim.Optimizer, model: nn.Module) -> dict[str, dict[str, Tensor]]:
    """Key the state by parameter name and leave out the rates, which the settings decide."""
    return {
        name: optimizer.state[parameter]
        for name, parameter in model.named_parameters()
        if parameter in optimizer.state
    }


def restore_optimizer(
    optimizer: optim.Optimizer, model: nn.Module, state: dict[str, dict[str, Tensor]]
) -> None:
    for name, saved in state.items():
        parameter = model.get_parameter(name)
        # A fused kernel walks raw memory, so a moment must be laid out like its parameter.
        optimizer.state[parameter] = {
            key: value.to(parameter.device, copy=True)
            if key == "step"
            else parameter.detach().clone().copy_(value)
            for key, value in saved.items()
        }
