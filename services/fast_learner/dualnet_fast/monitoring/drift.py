"""Notices when the inputs stop resembling the labelled samples."""

import math
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dualnet.schemas import Prediction
from dualnet.serving.versions import AnyVersion

WINDOW = 100
FEWEST = 20
SLACK = 0.03
"""On top of `unknown_share`, which is itself only an estimate."""
BY_CHANCE = 1e-3


@dataclass
class _Input:
    unknown: bool
    version: str
    feature: Tensor | None


class Drift:
    """Safe to use from any thread."""

    def __init__(self, unknown_share: float) -> None:
        self._usual = min(unknown_share + SLACK, 1)
        self._inputs: deque[_Input] = deque(maxlen=WINDOW)
        self._lock = threading.Lock()

    def see(self, prediction: Prediction, feature: Tensor | None = None) -> None:
        """With its feature, an input can be reconsidered."""
        if prediction.novelty is not None:
            with self._lock:
                self._inputs.append(_Input(prediction.unknown, prediction.model_version, feature))

    def reconsider(self, version: AnyVersion) -> None:
        """Inputs are no longer strange once labels have covered their kind.

        Those that another version saw are dropped, as its features mean nothing to this one.
        """
        with self._lock:
            inputs = [each for each in self._inputs if each.version == version.name]
            self._inputs = deque(inputs, maxlen=WINDOW)
        if known := [(each, each.feature) for each in inputs if each.feature is not None]:
            features = torch.stack([feature for _, feature in known])
            novelties: Sequence[float | None] = version.score(features, []).novelties
            for (each, _), novelty in zip(known, novelties, strict=True):
                each.unknown = (novelty or 0) > 1

    def verdict(self) -> tuple[float | None, int, bool]:
        """The share of unknown inputs, their number, and whether that is drift."""
        with self._lock:
            count, unknown = len(self._inputs), sum(each.unknown for each in self._inputs)
        usual = self._usual
        chance = sum(
            math.comb(count, more) * usual**more * (1 - usual) ** (count - more)
            for more in range(unknown, count + 1)
        )
        return unknown / count if count else None, count, count >= FEWEST and chance < BY_CHANCE
