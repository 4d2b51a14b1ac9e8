"""A version's table of id, label and feature, with the sums that its read-out needs."""

import copy
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dualnet.serving.overflow import Overflow
from dualnet.serving.readout import Rows, Summary, gaps
from dualnet.serving.row import Row
from dualnet.tags import is_joined

WEIGHT_STEPS_PER_DOUBLING = 8


def class_weight(mass: float) -> float:
    """About 1 / mass, so that every class counts alike.

    A new weight means revisiting the whole class. Moving it in geometric steps keeps the
    average cost of a label constant.
    """
    steps = round(math.log2(mass) * WEIGHT_STEPS_PER_DOUBLING)
    return 2 ** (-steps / WEIGHT_STEPS_PER_DOUBLING)


class _Class(NamedTuple):
    rows: dict[str, Row]
    """Oldest first."""
    features: Tensor
    masses: Tensor
    weight: float
    sum: Tensor
    ids: list[str]


class Table:
    """Immutable. A row weighs its mass times its class's weight, whatever changes led to it."""

    def __init__(self, width: int) -> None:
        self.rows: dict[str, Row] = {}
        self.width, self.overflow = width, Overflow()
        self._classes: dict[str, _Class] = {}
        self._gram = torch.zeros(width, width, dtype=torch.float64)

    def changed(self, changes: Mapping[str, Row | None], overflow: Overflow | None = None) -> Self:
        """A table with these rows for these ids, and that overflow. None removes a row."""
        new = copy.copy(self)
        new.overflow = overflow or self.overflow
        new.rows, new._classes = self.rows.copy(), self._classes.copy()
        new._gram = self._gram.clone()
        leaving: defaultdict[str, list[str]] = defaultdict(list)
        arriving: defaultdict[str, dict[str, Row]] = defaultdict(dict)
        for id, row in changes.items():
            if old := new.rows.pop(id, None):
                leaving[old.label].append(id)
            if row:
                new.rows[id] = arriving[row.label][id] = row
        reweighed = {
            it for it in self._classes if new.overflow.mass_of(it) != self.overflow.mass_of(it)
        }
        for label in sorted(leaving.keys() | arriving.keys() | reweighed):
            new._update_class(label, leaving[label], arriving[label])
        if not new.rows:
            new._gram.zero_()  # Rounding leaves a trace.
        return new

    def features(self, ids: Iterable[str]) -> Tensor:
        return self._stack([self.rows[id] for id in ids])

    def count_near(self, label: str, feature: Tensor, distance: float) -> int:
        if label not in self._classes:
            return 0
        return int(gaps(feature[None], self._classes[label].features).lt(distance).sum())

    def members(self, label: str) -> dict[str, Tensor]:
        """A class's features by id, oldest first."""
        rows = self._classes[label].rows if label in self._classes else {}
        return {id: row.feature for id, row in rows.items()}

    def spread(self, limit: int) -> dict[str, str]:
        """About `limit` labels by id, shared evenly among classes and spaced evenly within each."""
        quota = max(2, limit // max(1, len(self._classes)))
        return {
            id: label
            for label, members in sorted(self._classes.items())
            for id in members.ids[:: math.ceil(len(members.ids) / quota)]
        }

    def select(self, ids: Iterable[str]) -> Rows:
        rows = [self.rows[id] for id in ids]
        positions = {label: position for position, label in enumerate(sorted(self._classes))}
        weights = [row.mass * self._classes[row.label].weight for row in rows]
        return Rows(
            self._stack(rows),
            torch.tensor([positions[row.label] for row in rows], dtype=torch.long),
            torch.tensor(weights, dtype=torch.float64),
        )

    def summary(self) -> Summary:
        labels = sorted(self._classes)
        classes = [self._classes[label] for label in labels]
        weights = [each.weight * each.masses for each in classes]
        summary = Summary(
            labels,
            members=[each.features for each in classes],
            ids=[each.ids for each in classes],
            weights=weights,
            mean_weight=torch.cat(weights).mean().item(),
            gram=self._gram,
            sums=torch.stack([each.weight * each.sum for each in classes], dim=1),
        )
        return self._with_overflow(summary) if self.overflow.totals else summary

    def _with_overflow(self, rows: Summary) -> Summary:
        """The rows stand for all the weight, so the overflow leaves a calibration's scale alone."""
        weights = {label: self._classes[label].weight for label in rows.classes}
        sums, totals = rows.sums, self.overflow.totals
        for at, (label, weight) in enumerate(weights.items()):
            if label in totals:
                sums[:, at] += weight * totals[label].sum
        mass = sum(weight * self.overflow.mass_of(label) for label, weight in weights.items())
        return rows._replace(
            mean_weight=rows.mean_weight + mass / len(self.rows),
            gram=self.overflow.gram(weights).add_(rows.gram),
        )

    def _update_class(self, label: str, leaving: list[str], arriving: dict[str, Row]) -> None:
        old = self._classes.pop(label, None)
        members = dict(old.rows) if old else {}
        gone = [members.pop(id) for id in leaving]
        mass = math.fsum(row.mass for row in (*members.values(), *arriving.values()))
        # A rare set of tags is no rare tag, so all sets' rows count alike.
        weight = 1 if is_joined(label) else class_weight(mass + self.overflow.mass_of(label) or 1)
        total = self._add(arriving.values(), weight)
        if old:
            total += old.sum - self._add(gone, -old.weight)
            if weight != old.weight:
                self._add(members.values(), weight - old.weight)
        members.update(arriving)
        if members:
            rows = members.values()
            self._classes[label] = _Class(
                members, self._stack(rows), _masses(rows), weight, total, list(members)
            )

    def _add(self, rows: Collection[Row], weight: float) -> Tensor:
        """Add the rows to the Gram matrix, and return the sum of their features by mass."""
        features = self._stack(rows).double()
        by_mass = features.T * _masses(rows)
        self._gram.addmm_(by_mass, features, alpha=weight)
        return by_mass.sum(dim=1)

    def _stack(self, rows: Collection[Row]) -> Tensor:
        return torch.stack([row.feature for row in rows]) if rows else torch.empty(0, self.width)


def _masses(rows: Iterable[Row]) -> Tensor:
    return torch.tensor([row.mass for row in rows], dtype=torch.float64)
