"""The features that networks have given images, so that no job computes one twice."""

import contextlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Protocol
from weakref import WeakKeyDictionary

from torch import Tensor

from dualnet.model.network import DualNet

Features = Mapping[str, Tensor]


class Encoder(Protocol):
    network: DualNet


class FeatureCache:
    """By network and image. A network's features go with it, or when it has over `capacity`.

    Threads share it with no lock: at worst, two compute the same feature.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._by_network = WeakKeyDictionary[object, OrderedDict[str, Tensor]]()

    def of(self, encoder: Encoder) -> OrderedDict[str, Tensor]:
        """The least recently used come first."""
        return self._by_network.setdefault(encoder.network, OrderedDict())

    def get(self, encoder: Encoder, images: Iterable[str]) -> dict[str, Tensor]:
        """Those that it has."""
        known, found = self.of(encoder), {}
        for image in images:
            if (feature := known.get(image)) is not None:
                found[image] = feature
                with contextlib.suppress(KeyError):
                    known.move_to_end(image)
        return found

    def put(self, encoder: Encoder, features: Features) -> None:
        known = self.of(encoder)
        known.update(features)
        while len(known) > self._capacity:
            known.popitem(last=False)
