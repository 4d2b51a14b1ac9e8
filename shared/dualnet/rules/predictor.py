"""The network h of Vuorio et al., "Meta Continual Learning": each weight's update, from its own
gradient, importance and place."""

import math
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.errors import InputError
from dualnet.files import state_file
from dualnet.files.state_file import State
from dualnet.rules.importance import FLAT_TEMPERATURE

KIND = "dualnet update predictor"
SHIPPED = Path(__file__).with_name("mnist.safetensors")
INPUTS, HIDDEN = 7, 10
RECURRENT_STATE = 3
"""Numbers that a recurrent predictor carries for each weight, from one step to the next."""
FIRST_OUTPUTS = 0.01
"""Scales a new predictor's last layer, so that its first steps do no harm."""
LEAST_IMPORTANCE = 1e-6


class UpdatePredictor(nn.Module):
    """The `paper` one gives an update outright, from the batch's gradient and the Fisher's F.

    Ours takes g as a moving average, and measures F on a softmax so flat that it also guards
    the logits of classes to come. It predicts the sizes of a descent, a pull to θ* and a step
    along θ*. The outright update, which new classes need and other tasks suffer from, fades in
    as the strength goes from ½ to 2.

    A `recurrent` one also reads a state s, as further rows of its inputs, and renews it through
    a gate: s′ = s + z · (c − s), where z and c come from its second hidden layer.
    """

    def __init__(self, paper: bool = False, recurrent: bool = False) -> None:
        super().__init__()
        self.paper, self.recurrent = paper, recurrent
        self.state_size = RECURRENT_STATE * recurrent
        self.momentum = 0 if paper else 0.9
        self.temperature = 1 if paper else FLAT_TEMPERATURE
        self.origin: dict[str, Any] = {}
        """What meta-training has to say of it, as JSON values."""
        self.first = nn.Linear(INPUTS + self.state_size, HIDDEN)
        self.second, self.last = nn.Linear(HIDDEN, HIDDEN), nn.Linear(HIDDEN, 1 if paper else 4)
        self.last.weight.data *= FIRST_OUTPUTS
        self.last.bias.data = torch.tensor([0.0] if paper else [0.0, -3, -4, 0])
        if recurrent:
            self.cell = nn.Linear(HIDDEN, 2 * self.state_size)
            # The gates start at time scales of about 2, 6 and 20 steps.
            self.cell.bias.data[: self.state_size] = torch.linspace(0, -3, self.state_size)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.advance(inputs)[0]

    def advance(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The updates, and the next state, which has no rows unless the predictor is recurrent."""
        hidden = _by_columns(self.second, _by_columns(self.first, inputs).relu_()).relu_()
        outputs, state = _by_columns(self.last, hidden), inputs[INPUTS:]
        if self.recurrent:
            gates, candidates = _by_columns(self.cell, hidden).chunk(2)
            state = state.lerp(candidates.tanh(), gates.sigmoid())
        if self.paper:
            return outputs[0], state
        outright, descent, pull, growth = outputs.unbind()
        gradient, drift, *_, anchor, firmness = inputs[:INPUTS].unbind()
        gated = 4 * descent.sigmoid() * gradient + 2 * pull.sigmoid() * drift
        return gated + (outright * (firmness + 0.5) + growth * anchor) / 5, state

    def made_recurrent(self) -> Self:
        """A start for meta-training that gives the same updates, as it pays the state no heed."""
        twin, weights = type(self)(self.paper, recurrent=True), self.state_dict()
        padding = twin.state_size - self.state_size
        weights["first.weight"] = F.pad(weights["first.weight"], [0, padding])
        twin.load_state_dict(twin.state_dict() | weights)
        return twin

    def state(self) -> State:
        return {"paper": self.paper, "origin": self.origin, "weights": self.state_dict()}

    @classmethod
    def restore(cls, state: State) -> Self:
        with torch.random.fork_rng(devices=[]):  # Loading must not shift the caller's draws.
            predictor = cls(state["paper"], recurrent="cell.weight" in state["weights"])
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
    rows = gradient.new_empty(INPUTS, *gradient.shape)
    _signed_log(gradient, out=rows[0], size=rows[2])
    _signed_log(strength * drift, out=rows[1], size=rows[1])
    torch.mul(rows[1], gradient.sign(), out=rows[3])
    torch.add(importance, LEAST_IMPORTANCE, out=rows[4]).log_().div_(4).add_(1)
    _signed_log(anchor, out=rows[5], size=rows[5])
    rows[6] = min(max(math.log2(strength) / 2, -0.5), 0.5)
    return rows.flatten(1)


def _signed_log(values: Tensor, out: Tensor, size: Tensor) -> None:
    """`size` gets log(1 + |x|), and `out` the same with the sign of x."""
    torch.copysign(torch.abs(values, out=size).add_(1).log_(), values, out=out)


def _by_columns(layer: nn.Linear, columns: Tensor) -> Tensor:
    """Ten long rows multiply far faster than many short ones."""
    return torch.addmm(layer.bias[:, None], layer.weight, columns)
