"""The labelled samples that a full table has no row for, as sums that its read-out still counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from dualnet.serving.row import Row

MOST_RECENT, RECENT_SHARE = 512, 1 / 16
"""The scatter is large, so it is brought up to date only after so many samples."""


class Total(NamedTuple):
    """Of one class."""

    samples: int
    mass: float
    sum: Tensor
    """Of the features by their mass, in fp64."""


@dataclass(frozen=True, eq=False)
class Overflow:
    """Each class has its exact sum. All share one covariance, as a matrix for each is too large."""

    totals: Mapping[str, Total] = field(default_factory=dict)
    scatter: Tensor | None = None
    """Σ mass · (x − μ)(x − μ)ᵀ, where μ is the mean of the class of x, without `recent`."""
    scattered: float = 0
    """The mass in `scatter`."""
    recent: Sequence[Row] = ()

    @property
    def counts(self) -> dict[str, int]:
        return {label: each.samples for label, each in self.totals.items()}

    @property
    def signature(self) -> object:
        return self.scattered, sorted(
            (it, total.sum[0].item()) for it, total in self.totals.items()
        )

    def mass_of(self, label: str) -> float:
        return self.totals[label].mass if label in self.totals else 0

    def plus(self, rows: Sequence[Row]) -> Self:
        if not rows:
            return self
        new = replace(self, totals=_added(self.totals, rows), recent=[*self.recent, *rows])
        is_due = len(new.recent) >= min(MOST_RECENT, RECENT_SHARE * self.scattered)
        return new._scattered() if is_due else new

    def gram(self, weights: Mapping[str, float]) -> Tensor:
        """XᵀWX of the samples of these classes."""
        assert self.scatter is not None
        mass = sum(weight * self.mass_of(label) for label, weight in weights.items())
        gram = self.scatter * (mass / self.scattered)
        return _add_means(gram, self.totals, weights)

    def _scattered(self) -> Self:
        features = torch.stack([row.feature for row in self.recent]).double()
        scatter = (features.T * features.new_tensor([it.mass for it in self.recent])) @ features
        scatter += 0 if self.scatter is None else self.scatter
        labels = {row.label for row in self.recent}
        _add_means(scatter, _added(self.totals, self.recent, -1), dict.fromkeys(labels, 1))
        _add_means(scatter, self.totals, dict.fromkeys(labels, -1))
        scattered = sum(each.mass for each in self.totals.values())
        return replace(self, scatter=scatter, scattered=scattered, recent=())

    def state(self, known: Self | None = None) -> dict[str, Any]:
        """None stands for each part that is as in the `known` one."""
        old, is_same = known.totals if known else {}, known and known.scatter is self.scatter
        return {
            "totals": [(at, None if old.get(at) is it else it) for at, it in self.totals.items()],
            "scatter": None if is_same else [self.scatter],
            "scattered": self.scattered,
            "recent": [] if known else self.recent,
        }

    def restored(self, state: dict[str, Any]) -> Self:
        totals = {at: Total(*it) if it else self.totals[at] for at, it in state["totals"]}
        [scatter] = state["scatter"] or [self.scatter]
        return type(self)(totals, scatter, state["scattered"], [Row(*it) for it in state["recent"]])


def _added(totals: Mapping[str, Total], rows: Iterable[Row], sign: int = 1) -> dict[str, Total]:
    totals = dict(totals)
    for row in rows:
        count, mass, sum = totals.get(row.label, (0, 0, 0))
        weight = sign * row.mass
        totals[row.label] = Total(count + sign, mass + weight, sum + weight * row.feature.double())
    return totals


def _add_means(gram: Tensor, totals: Mapping[str, Total], weights: Mapping[str, float]) -> Tensor:
    """Add weight · mass · μμᵀ for each class, in place."""
    if labels := [each for each in weights if each in totals and totals[each].samples]:
        sums = torch.stack([totals[each].sum for each in labels])
        scales = sums.new_tensor([weights[each] / totals[each].mass for each in labels])
        gram.addmm_(sums.T * scales, sums)
    return gram
