"""Notices when the inputs stop resembling the labelled samples."""

import math
from collections import deque
from dataclasses import dataclass

import torch
from torch import Tensor

from dualnet.schemas import Prediction
from dualnet.serving.model import ServedModel
from dualnet_fast.monitoring.light import Light

WINDOW = 100
PARTS = 40
FEWEST = 20
SLACK = 0.03
"""On top of `unknown_share`, which is itself only an estimate."""
BY_CHANCE = 1e-3


@dataclass
class _Input:
    unknown: bool | None
    """None once it counts no more."""
    version: str
    feature: Tensor | None
    task: str | None
    was_asked: bool


class Drift:
    """Safe to use from any thread, as appending to a deque and copying one are atomic."""

    def __init__(self, unknown_share: float) -> None:
        self._usual = min(unknown_share + SLACK, 1)
        self._inputs: deque[_Input] = deque(maxlen=WINDOW)
        self._parts: deque[tuple[str, bool]] = deque(maxlen=PARTS)
        """Whether each passed, and under which inspector."""
        self.light = Light()

    def see_part(self, model: ServedModel, prediction: Prediction) -> None:
        if model.inspector and prediction.defect and prediction.defect.score is not None:
            self._parts.append((model.inspector.signature, prediction.defect.verdict == "pass"))

    def have_parts_drifted(self, model: ServedModel) -> bool:
        """Most of the latest parts do not pass, which is more likely a change than defects."""
        signature = model.inspector and model.inspector.signature
        passed = [has_passed for its, has_passed in self._parts.copy() if its == signature]
        return len(passed) >= FEWEST and 2 * sum(passed) < len(passed)

    def see(
        self,
        prediction: Prediction,
        feature: Tensor | None = None,
        task: str | None = None,
        brightness: float | None = None,
        was_asked: bool = False,
    ) -> None:
        """With its feature, an input can be reconsidered."""
        if brightness is not None:
            self.light.see(prediction.answer, brightness)
        if prediction.novelty is not None:
            self._inputs.append(
                _Input(prediction.unknown, prediction.model_version, feature, task, was_asked)
            )

    def asked(self, model: ServedModel) -> list[Tensor]:
        """The features of the latest images that somebody wanted an answer for."""
        inputs = (it for it in self._inputs.copy() if it.was_asked and it.version == model.version)
        return [each.feature for each in inputs if each.feature is not None]

    def reconsider(self, model: ServedModel) -> None:
        """Inputs are no longer strange once labels have covered their kind.

        Those that another version saw are dropped, as its features mean nothing to this one.
        """
        known, features = [], []
        for each in self._inputs.copy():
            if each.version != model.version:
                each.unknown = None
            elif each.feature is not None:
                known.append(each)
                features.append(each.feature)
        if known:
            scores = model.score(torch.stack(features), [each.task for each in known])
            for each, novelty in zip(known, scores.novelties, strict=True):
                each.unknown = (novelty or 0) > 1

    def verdict(self, task: str | None = None) -> tuple[float | None, int, bool]:
        """The share of unknown inputs, their number, and whether they or their light are drift."""
        flags = [each.unknown for each in self._inputs.copy() if task in (None, each.task)]
        count, unknown = len(flags) - flags.count(None), flags.count(True)
        usual = self._usual
        chance = sum(
            math.comb(count, more) * usual**more * (1 - usual) ** (count - more)
            for more in range(unknown, count + 1)
        )
        is_drift = (count >= FEWEST and chance < BY_CHANCE) or self.light.change is not None
        return unknown / count if count else None, count, is_drift
