"""The closed-form read-out: class-balanced ridge regression on unit-length features."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
TEMPERATURES = tuple(2 ** (-step / 3) for step in range(3, 22))
FAMILIAR_SHARE = 0.99
MIN_CALIBRATION_ROWS = 10


class Moments(NamedTuple):
    """All that ridge needs to know of a table, in fp64. W holds the rows' weights."""

    classes: list[str]
    row_weights: Tensor
    """The weight of each row of a class, by class."""
    mean_row_weight: float
    gram: Tensor
    """XᵀWX"""
    sums: Tensor
    """XᵀWY, for one-hot Y"""


class Calibration(NamedTuple):
    penalty: float = 0.3
    temperature: float = 0.1
    novelty_limit: float | None = None
    """An image more novel than this is unknown. None when there are too few rows to say."""


@dataclass(frozen=True)
class ReadOut:
    classes: list[str]
    calibration: Calibration
    row_weights: Tensor
    cholesky: Tensor
    coefficients: Tensor

    @classmethod
    def solve(cls, moments: Moments, calibration: Calibration) -> Self:
        system = moments.gram.clone()
        system.diagonal().add_(calibration.penalty * moments.mean_row_weight)
        cholesky = torch.linalg.cholesky(system)
        coefficients = torch.cholesky_solve(moments.sums, cholesky)
        return cls(moments.classes, calibration, moments.row_weights, cholesky, coefficients)

    def logits(self, features: Tensor) -> Tensor:
        return features.double() @ self.coefficients / self.calibration.temperature

    def unknown(self, features: Tensor) -> Tensor:
        limit = self.calibration.novelty_limit
        return self._novelty(features) > (torch.inf if limit is None else limit)

    def leave_one_out(self, features: Tensor, labels: Sequence[str]) -> "LeftOut":
        """Judge rows of the table as a read-out fitted without each of them would."""
        index = {label: position for position, label in enumerate(self.classes)}
        targets = torch.tensor([index[label] for label in labels])
        novelty = self._novelty(features)
        leverage = self.row_weights[targets] * novelty
        own_pull = leverage[:, None] * F.one_hot(targets, len(self.classes))
        scores = (features.double() @ self.coefficients - own_pull) / (1 - leverage[:, None])
        return LeftOut(scores, targets, novelty / (1 - leverage))

    def _novelty(self, features: Tensor) -> Tensor:
        """xᵀ(XᵀWX + λI)⁻¹x, which is large in directions where the table has few rows."""
        whitened = torch.linalg.solve_triangular(self.cholesky, features.double().T, upper=False)
        novelty: Tensor = whitened.square().sum(dim=0)
        return novelty


class LeftOut(NamedTuple):
    scores: Tensor
    targets: Tensor
    novelty: Tensor

    def losses(self, temperature: float) -> Tensor:
        """Each row's log loss, scaled so that their mean weighs all classes alike."""
        rows, counts = len(self.targets), self.targets.bincount()
        # Smoothing keeps a few lucky rows from justifying certainty.
        losses = F.cross_entropy(
            self.scores / temperature, self.targets, reduction="none", label_smoothing=1 / rows
        )
        return losses * rows / (counts[self.targets] * counts.count_nonzero())


def scorable(labels: Sequence[str]) -> list[int]:
    """The positions of rows that leave another of their class behind when left out."""
    counts = Counter(labels)
    return [position for position, label in enumerate(labels) if counts[label] > 1]


def calibrate(moments: Moments, features: Tensor, labels: Sequence[str]) -> ReadOut:
    """Choose the penalty, temperature and novelty limit by leave-one-out on some table rows."""
    kept = scorable(labels)
    if len(kept) < MIN_CALIBRATION_ROWS:
        return ReadOut.solve(moments, Calibration())
    features, labels = features[kept], [labels[position] for position in kept]

    # One class gives no evidence: every choice has zero loss.
    several, default = len(set(labels)) > 1, Calibration()
    penalties = PENALTIES if several else [default.penalty]
    temperatures = TEMPERATURES if several else [default.temperature]

    def fit(penalty: float) -> tuple[float, ReadOut]:
        readout = ReadOut.solve(moments, Calibration(penalty))
        left_out = readout.leave_one_out(features, labels)
        loss, temperature = min(
            (left_out.losses(each).mean().item(), each) for each in temperatures
        )
        limit = left_out.novelty.quantile(FAMILIAR_SHARE, interpolation="higher").item()
        return loss, replace(readout, calibration=Calibration(penalty, temperature, limit))

    return min(map(fit, penalties), key=lambda fitted: fitted[0])[1]
