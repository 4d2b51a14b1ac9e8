"""A version's table of id, label and feature, with the moments that its read-out needs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from dualnet_fast.readout import Moments

WEIGHT_STEPS_PER_DOUBLING = 8


class Row(NamedTuple):
    label: str
    feature: Tensor


def row_weight(class_size: int) -> float:
    """About 1 / class_size, so that every class counts alike.

    A new weight means revisiting the whole class. Moving it in geometric steps keeps the
    average cost of a label constant.
    """
    steps = round(math.log2(class_size) * WEIGHT_STEPS_PER_DOUBLING)
    return 2 ** (-steps / WEIGHT_STEPS_PER_DOUBLING)


class Table:
    """Its moments depend on its rows alone, whatever changes led to them."""

    def __init__(self, width: int) -> None:
        self.rows: dict[str, Row] = {}
        self.width = width
        self._classes: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        self._sums: dict[str, Tensor] = {}
        self._gram = torch.zeros(width, width, dtype=torch.float64)

    def update(self, changes: Mapping[str, Row | None]) -> None:
        """Set the rows of some ids. None removes a row."""
        leaving: defaultdict[str, list[str]] = defaultdict(list)
        arriving: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        for id, row in changes.items():
            if old := self.rows.pop(id, None):
                leaving[old.label].append(id)
            if row:
                self.rows[id] = row
                arriving[row.label][id] = row.feature
        for label in leaving.keys() | arriving.keys():
            self._update_class(label, leaving[label], arriving[label])

    def features(self, ids: Iterable[str]) -> Tensor:
        return self._stack([self.rows[id].feature for id in ids])

    def spread(self, limit: int) -> list[str]:
        """About `limit` ids, shared evenly among classes and spaced evenly within each."""
        quota = max(2, limit // max(1, len(self._classes)))
        return [
            id
            for _, members in sorted(self._classes.items())
            for id in list(members)[:: math.ceil(len(members) / quota)]
        ]

    def moments(self) -> Moments:
        classes = sorted(self._classes)
        sizes = [len(self._classes[label]) for label in classes]
        weights = torch.tensor([row_weight(size) for size in sizes], dtype=torch.float64)
        mean_weight = (weights * torch.tensor(sizes)).sum().item() / len(self.rows)
        sums = torch.stack([self._sums[label] for label in classes], dim=1) * weights
        return Moments(classes, weights, mean_weight, self._gram.clone(), sums)

    def _update_class(self, label: str, leaving: list[str], arriving: dict[str, Tensor]) -> None:
        members = self._classes[label]
        old_weight = row_weight(len(members) or 1)
        gone = self._stack([members.pop(id) for id in leaving]).double()
        come = self._stack(list(arriving.values())).double()
        weight = row_weight(len(members) + len(come) or 1)
        self._gram.addmm_(gone.T, gone, alpha=-old_weight)
        if weight != old_weight:
            staying = self._stack(list(members.values())).double()
            self._gram.addmm_(staying.T, staying, alpha=weight - old_weight)
        self._gram.addmm_(come.T, come, alpha=weight)
        self._sums[label] = come.sum(dim=0) - gone.sum(dim=0) + self._sums.get(label, 0)
        members.update(arriving)
        if not members:
            del self._classes[label], self._sums[label]

    def _stack(self, features: Sequence[Tensor]) -> Tensor:
        return torch.stack(list(features)) if features else torch.empty(0, self.width)
