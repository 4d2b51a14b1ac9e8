"""Pulls the backbone's features towards ones from which the teacher's can be read."""

import random
from collections.abc import Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet import ridge
from dualnet.runtime.hardware import send
from dualnet.training.taught import MOST_IMAGES

MIN_PAIRS = 32
PENALTY = 1


def favoured(taught: Collection[str], batch: int, chance: random.Random) -> list[str]:
    """Half a batch, or in a large store few images of a step would have the teacher's features."""
    return chance.sample(sorted(taught), min(len(taught), batch // 2))


class Target(NamedTuple):
    id: str
    feature: Tensor
    """The teacher's."""


class Distillation:
    """A ridge regression reads them. Unlike a trained layer, it is good from the first step.

    It is fitted to the other images of earlier steps, so only what generalises lowers the loss.
    """

    def __init__(self) -> None:
        self._pairs: dict[str, tuple[Tensor, Tensor]] = {}
        """The backbone's latest feature and the teacher's, by id, oldest first."""

    def forget(self) -> None:
        self._pairs.clear()

    def loss(self, features: Tensor, targets: Mapping[int, Target]) -> Tensor | None:
        """`features` are of all first views and then all second ones. `targets` are by image."""
        if not targets:
            return None
        rows = send(list(targets), features.device)
        ours = F.normalize(features).unflatten(0, (2, -1))[:, rows]
        theirs = send(torch.stack([each.feature for each in targets.values()]), features.device)
        for each in targets.values():
            self._pairs.pop(each.id, None)
        loss = self._distance(ours, theirs) if len(self._pairs) >= MIN_PAIRS else None
        means = ours.detach().mean(dim=0).nan_to_num()  # Or one overflow would spoil every fit.
        for each, mean, feature in zip(targets.values(), means, theirs, strict=True):
            self._pairs[each.id] = mean.clone(), feature.clone()
        for id in list(self._pairs)[:-MOST_IMAGES]:
            del self._pairs[id]
        return loss

    def _distance(self, ours: Tensor, theirs: Tensor) -> Tensor:
        inputs, outputs = (
            torch.stack(it).float() for it in zip(*self._pairs.values(), strict=True)
        )
        our_mean, their_mean = inputs.mean(dim=0), outputs.mean(dim=0)
        ours, inputs = F.normalize(ours - our_mean, dim=-1), F.normalize(inputs - our_mean)
        theirs, outputs = theirs - their_mean, F.normalize(outputs - their_mean)
        weights, _ = ridge.solve(inputs.T @ inputs, inputs.T, PENALTY)
        return 1 - F.cosine_similarity(ours @ weights @ outputs, theirs, dim=-1).mean()
