"""The closed-form read-out: class-balanced ridge regression, and each class's nearest row.

Ridge finds the directions that tell classes apart. The nearest row adds what no straight
boundary can, such as having seen this very object before.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet import ridge
from dualnet.schemas import Similar

SAME_IMAGE = 0.2
"""A label outweighs all guesses within this share of the mean distance to the classes."""


class Rows(NamedTuple):
    """Some of a table's rows."""

    features: Tensor
    targets: Tensor
    """Positions among the table's classes."""
    weights: Tensor

    def at(self, chosen: Tensor | slice) -> "Rows":
        return Rows(*(each[chosen] for each in self))


class Summary(NamedTuple):
    """All that a read-out needs of a table, whose rows X have weights W and one-hot labels Y."""

    classes: list[str]
    members: list[Tensor]
    """Each class's features, which have unit length."""
    ids: list[list[str]]
    weights: list[Tensor]
    """Each class's part of W, in fp64"""
    mean_weight: float
    gram: Tensor
    """XᵀWX, in fp64"""
    sums: Tensor
    """XᵀWY, in fp64"""

    def moments_without(self, rows: Rows) -> Self:
        features = rows.features.double()
        weighted = features.T * rows.weights
        labels = F.one_hot(rows.targets, len(self.classes)).double()
        return self._replace(
            gram=self.gram - weighted @ features, sums=self.sums - weighted @ labels
        )


class Calibration(NamedTuple):
    penalty: float = 1 / 16
    nearness: float = 0.5
    """The weight of the distance to a class's nearest row, against its ridge score."""
    temperature: float = 1 / 6
    novelty_limit: float | None = None
    """An image with a higher novelty score is unknown. None when there are too few rows to say."""
    ignored: int = 0
    """So many of a feature's last columns have no say in the ridge scores."""


class Guidance(NamedTuple):
    """What the teacher's guesses add to a read-out's scores. They have no say in what is unknown.

    Being a difference, it holds while labels come, and so need not be fitted for each.
    """

    offsets: Mapping[str, Tensor]
    """To each class's coefficients."""
    nearness: float
    temperature: float
    basis: str
    """A digest of all that it was fitted to."""

    def renamed(self, old: str, new: str) -> Self:
        offsets = dict(self.offsets)
        if old in offsets:
            offsets[new] = offsets.pop(old) + offsets.get(new, 0)
        return self._replace(offsets=offsets)

    def state(self) -> list[Any]:
        return [list(self.offsets.items()), *self[1:]]

    @classmethod
    def restore(cls, state: list[Any]) -> Self:
        return cls({label: each.clone() for label, each in state[0]}, *state[1:])


class Evidence(NamedTuple):
    """What a table says about some images."""

    ridge: Tensor
    """Scores by class, near 1 for the image's own and near 0 for others."""
    distances: Tensor
    """To each class's nearest row."""
    leverage: Tensor
    """xᵀ(XᵀWX + λI)⁻¹x, which is large in directions where the table has few rows.

    W is scaled to a mean of 1, so that a limit fitted to few rows is not too strict for many.
    """
    guessed: Tensor | None = None
    """What guesses add to `ridge`."""

    def logits(self, calibration: Calibration) -> Tensor:
        scores = self.ridge - calibration.nearness * self.distances
        if self.guessed is not None:
            reach = (SAME_IMAGE * self.distances.mean(dim=1, keepdim=True)).clamp(min=1e-6)
            scores = scores + self.guessed + 2 * (1 - self.distances / reach).clamp(min=0)
        return scores / calibration.temperature

    def novelty_score(self) -> Tensor:
        """Leverage finds images of another kind, and a weak best score those of a new class."""
        return self.leverage.clamp(min=1e-30).log() - self.ridge.amax(dim=1)

    def novelty(self, calibration: Calibration) -> Tensor | None:
        """It is 1 at the limit of the known."""
        limit = calibration.novelty_limit
        return None if limit is None else (self.novelty_score() - limit).exp()

    def score(self, calibration: Calibration) -> tuple[Tensor, Tensor | None]:
        """Logits and novelty."""
        novelty = self.novelty(calibration)
        return tempered(self.logits(calibration), novelty), novelty


@dataclass(frozen=True)
class ReadOut:
    classes: list[str]
    members: list[Tensor]
    ids: list[list[str]]
    calibration: Calibration
    mean_weight: float
    cholesky: Tensor
    coefficients: Tensor
    offsets: Tensor | None = None

    @classmethod
    def solve(cls, table: Summary, calibration: Calibration) -> Self:
        unit, sums = table.mean_weight, table.sums / table.mean_weight
        solution, cholesky = ridge.solve(table.gram / unit, sums, calibration.penalty)
        if ignored := calibration.ignored:
            # The factor of the first columns alone is a corner of the whole one.
            solution[:-ignored] = sums[:-ignored].cholesky_solve(cholesky[:-ignored, :-ignored])
            solution[-ignored:] = 0
        return cls(table.classes, table.members, table.ids, calibration, unit, cholesky, solution)

    def guided(self, guidance: Guidance) -> Self:
        none = torch.zeros(len(self.coefficients))
        offsets = torch.stack([guidance.offsets.get(label, none) for label in self.classes], dim=1)
        calibration = self.calibration._replace(
            nearness=guidance.nearness, temperature=guidance.temperature
        )
        return replace(self, calibration=calibration, offsets=offsets)

    def among(self, classes: list[str]) -> Self:
        positions = list(map(self.classes.index, classes))
        members, ids = [self.members[at] for at in positions], [self.ids[at] for at in positions]
        part = replace(self, classes=classes, members=members, ids=ids, offsets=None)
        return replace(part, coefficients=self.coefficients[:, positions])

    def score(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.evidence(features).score(self.calibration)

    def evidence(self, features: Tensor) -> Evidence:
        return Evidence(
            features.double() @ self.coefficients,
            distances(self.members, features),
            self._leverages(features).sum(dim=0),
            None if self.offsets is None else features @ self.offsets,
        )

    def similar(self, feature: Tensor, count: int) -> list[Similar]:
        cosines = torch.cat([rows @ feature for rows in self.members])
        best = cosines.topk(min(count, len(cosines)))
        rows = [
            (id, label) for label, ids in zip(self.classes, self.ids, strict=True) for id in ids
        ]
        return [
            Similar(id=rows[at][0], label=rows[at][1], similarity=min(cosine, 1))
            for at, cosine in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]

    def leave_one_out(
        self, rows: Rows, distances_to_others: Tensor, soft_labels: Tensor | None = None
    ) -> Evidence:
        """What a read-out fitted without each of these rows would say about it."""
        leverages, weights = self._leverages(rows.features), rows.weights / self.mean_weight
        leverage, used = leverages.sum(dim=0), len(leverages) - self.calibration.ignored
        own_share = (weights * leverages[:used].sum(dim=0))[:, None]
        labels = F.one_hot(rows.targets, len(self.classes)) if soft_labels is None else soft_labels
        return Evidence(
            (rows.features.double() @ self.coefficients - own_share * labels) / (1 - own_share),
            distances_to_others,
            leverage / (1 - weights * leverage),
        )

    def _leverages(self, features: Tensor) -> Tensor:
        """What each column adds to the leverage of those before it, by column and image."""
        whitened = torch.linalg.solve_triangular(self.cholesky, features.double().T, upper=False)
        return torch.square(whitened)


def tempered(logits: Tensor, novelty: Tensor | None) -> Tensor:
    """The temperature was fitted to familiar images, and is too bold for others."""
    return logits if novelty is None else logits / novelty.clamp(min=1)[:, None]


def gaps(features: Tensor, others: Tensor) -> Tensor:
    """The distance of each pair, for features of unit length."""
    return _to_gaps(features @ others.T)


def distances(members: list[Tensor], features: Tensor) -> Tensor:
    """To each class's nearest row. Each call of torch may wait for the GIL, so it makes few."""
    cosines = torch.stack([F.linear(features, rows).amax(dim=1) for rows in members], dim=1)
    return _to_gaps(cosines)


def _to_gaps(cosines: Tensor) -> Tensor:
    return (2 - 2 * cosines).clamp(min=0).sqrt()
