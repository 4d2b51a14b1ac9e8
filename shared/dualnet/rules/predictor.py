"""The network h of Vuorio et al., "Meta Continual Learning": each weight's update, from its own
gradient, importance and place."""

import math
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from dualnet.errors import InputError
from dualnet.files import state_file
from dualnet.files.state_file import State

KIND = "dualnet update predictor"
SHIPPED = Path(__file__).with_name("mnist.safetensors")
INPUTS, HIDDEN = 7, 10
FIRST_OUTPUTS = 0.01
"""Scales a new predictor's last layer, so that its first steps do no harm."""
LEAST_IMPORTANCE = 1e-6


class UpdatePredictor(nn.Module):
    """The `paper` one gives an update outright, from the batch's gradient and the Fisher's F.

    Ours takes g as a moving average, and measures F on a softmax so flat that it also guards
    the logits of classes to come. It predicts the sizes of a descent, a pull to θ* and a step
    along θ*. The outright update, which new classes need and other tasks suffer from, fades in
    as the strength goes from ½ to 2.
    """

    def __init__(self, paper: bool = False) -> None:
        super().__init__()
        self.paper = paper
        self.momentum = 0 if paper else 0.9
        self.temperature = 1 if paper else 100
        self.origin: dict[str, Any] = {}
        """What meta-training has to say of it, as JSON values."""
        self.first, self.second = nn.Linear(INPUTS, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.last = nn.Linear(HIDDEN, 1 if paper else 4)
        self.last.weight.data *= FIRST_OUTPUTS
        self.last.bias.data = torch.tensor([0.0] if paper else [0.0, -3, -4, 0])

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = _by_columns(self.second, _by_columns(self.first, inputs).relu_()).relu_()
        outputs = _by_columns(self.last, hidden)
        if self.paper:
            return outputs[0]
        outright, descent, pull, growth = outputs.unbind()
        gradient, drift, *_, anchor, firmness = inputs.unbind()
        gated = 4 * descent.sigmoid() * gradient + 2 * pull.sigmoid() * drift
        return gated + (outright * (firmness + 0.5) + growth * anchor) / 5

    def state(self) -> State:
        return {"paper": self.paper, "origin": self.origin, "weights": self.state_dict()}

    @classmethod
    def restore(cls, state: State) -> Self:
        with torch.random.fork_rng(devices=[]):  # Loading must not shift the caller's draws.
            predictor = cls(state["paper"])
        predictor.origin = state["origin"]
        predictor.load_state_dict(state["weights"])
        return predictor

    def digest(self) -> str:
        return state_file.digest(*state_file.take_apart(self.state()))

    def save(self, path: Path | str) -> None:
        state_file.save(Path(path), KIND, self.state())

    @classmethod
    def load(cls, path: Path | str | None = None) -> Self:
        """By default, the one that comes with dualnet."""
        state = state_file.load(Path(path or SHIPPED), KIND)
        try:
            return cls.restore(state)
        except (LookupError, RuntimeError, TypeError) as error:
            raise InputError(f"{path} does not have the layers of a {KIND}.") from error


def encode(
    gradient: Tensor, importance: Tensor, anchor: Tensor, drift: Tensor, *, strength: float
) -> Tensor:
    """h's inputs, a column for each weight, from g, F, θ* and θ − θ* in units where 1 is usual.

    They span many orders of magnitude, which logarithms bring within a few units.
    """
    gradient, drift, anchor = map(_signed_log, (gradient, strength * drift, anchor))
    importance = (importance + LEAST_IMPORTANCE).log_().div_(4).add_(1)
    firmness = torch.full_like(anchor, min(max(math.log2(strength) / 2, -0.5), 0.5))
    rows = gradient, drift, gradient.abs(), drift * gradient.sign(), importance, anchor, firmness
    return torch.stack(rows).flatten(1)


def _signed_log(values: Tensor) -> Tensor:
    return values.abs().add_(1).log_().copysign_(values)


def _by_columns(layer: nn.Linear, columns: Tensor) -> Tensor:
    """Ten long rows multiply far faster than many short ones."""
    return torch.addmm(layer.bias[:, None], layer.weight, columns)
