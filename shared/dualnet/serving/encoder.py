"""Weights that are served, and so never change. They turn pixels into features."""

import functools
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, Self

from torch import Tensor
from torch.nn import functional as F

from dualnet.files.state_file import to_raw
from dualnet.model.head import Class
from dualnet.model.inference import Inference
from dualnet.model.network import DualNet


class Encoder:
    """A version's weights. Their features have unit length, as a read-out needs."""

    def __init__(self, network: DualNet, number: int, untrained: DualNet) -> None:
        self.network, self.number, self.untrained = network, number, untrained
        self.is_trained = self.fingerprint != _checksum(untrained.feature_weights().values())
        self.name = version_name(number, network.feature_weights())
        self.inference = Inference.of(network)

    @functools.cached_property
    def fingerprint(self) -> int:
        return _checksum(self.network.feature_weights().values())

    def embed(self, pixels: Tensor) -> Tensor:
        """Zeros stand for features that overflowed, which would spoil the whole read-out."""
        return F.normalize(self.inference.embed(pixels)).nan_to_num().cpu()

    def state(self) -> dict[str, Any]:
        """The untrained weights of a pretrained backbone are in its own file."""
        has_file = self.network.backbone.pretrained and not self.is_trained
        weights = {
            name: value
            for name, value in self.network.feature_weights().items()
            if not (has_file and name.startswith("backbone."))
        }
        return {"number": self.number, "weights": weights, "is_trained": self.is_trained}

    def restored(self, state: dict[str, Any]) -> Self:
        """An encoder of this architecture, with the weights of the state."""
        network, untrained = self.untrained, self.untrained.feature_weights()
        if not all(
            each.cpu().equal(untrained[name].cpu()) for name, each in state["weights"].items()
        ):
            network = network.copy()
            network.load_learned(untrained | state["weights"])
        encoder = type(self)(network, state["number"], self.untrained)
        # This process's untrained gates may be another draw. Formats 1 and 2 do not say.
        encoder.is_trained = state.get("is_trained", encoder.is_trained)
        return encoder


class StepEncoder(Encoder):
    """The weights after a step, with their head. Too short-lived to be worth packing."""

    def __init__(self, network: DualNet, steps: int) -> None:
        self.network, self.number, self.name = network, steps, f"step-{steps}"
        self.is_trained = steps > 0

    @functools.cached_property
    def fingerprint(self) -> int:
        """After a restart, the same step can have other weights."""
        return _checksum(self.network.learned().values())

    def embed(self, pixels: Tensor) -> Tensor:
        return self.network.embed(pixels)

    def state(self) -> dict[str, Any]:
        return {"steps": self.number, "weights": self.network.learned()}

    def restored(self, state: dict[str, Any]) -> Self:
        network = self.network.copy()
        network.head.keep([])
        blank = network.backbone.mean.new_zeros(network.feature_width)
        # The scorer names the rows, and after a merge gives two of them one name.
        for position, (_, task) in enumerate(state["classes"]):
            network.head.add_class(Class(str(position), task), blank)
        network.load_learned(state["weights"])
        return type(self)(network, state["steps"])


def version_name(number: int, weights: Mapping[str, Tensor]) -> str:
    return f"v{number}-{_checksum(weights.values()):08x}"


def _checksum(tensors: Iterable[Tensor]) -> int:
    checksum = 0
    for each in tensors:
        checksum = zlib.crc32(to_raw(each), checksum)
    return checksum
