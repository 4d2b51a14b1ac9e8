"""Turns distances into one score, from photos that are each left out in turn."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet import ridge
from dualnet.inspection.bank import WORST, Bank
from dualnet.inspection.left_out import MIN_GOOD, LeftOut, Measured, leave_out
from dualnet.inspection.thresholds import without_odd

TOP = 8
"""An image is as bad as the mean of this many patches. A share of them would dilute small flaws."""
FLAWED = 4
"""So many of a defective photo's worst patches are taken to show its flaw."""
BACKGROUND = 0.5
"""This share of all patches' mean distance is taken off, as a flaw must stand out."""
ALIKE_WHOLES = 0.15
"""The whole image counts one spread less for each such distance between usual good parts."""
USUAL_SPREAD, USUAL_IMAGES = 0.15, 2
"""A spread that is this share of the median counts as much as so many images. Few tell little."""
SAME_IMAGE = 0.4
"""Of the usual distance between a good image and the nearest other."""
LEAST_MEDIAN = 0.0025
PROBE_WEIGHT, PROBE_PENALTY, DEFECT_MASS = 0.2, 0.003, 0.3
HARD_NEGATIVES = 16
FOLDS = 5
FEWEST_PARTS = MIN_GOOD // 2
TYPE_PENALTY, TYPE_TEMPERATURE = 0.1, 0.15


class Scale(NamedTuple):
    """Of good images' distances."""

    median: float
    spread: float

    @classmethod
    def of(cls, values: Tensor) -> Self:
        low, median, high = values.quantile(torch.tensor([0.16, 0.5, 0.84])).tolist()
        median = max(median, LEAST_MEDIAN)
        squares = (
            len(values) * ((high - low) / 2) ** 2 + USUAL_IMAGES * (USUAL_SPREAD * median) ** 2
        )
        return cls(median, math.sqrt(squares / (len(values) + USUAL_IMAGES)))


class Fit(NamedTuple):
    """Severities are on the scale of patches' distances. Over the threshold, they are scores."""

    patch: Scale
    whole: Scale
    probe: Tensor
    """Ridge coefficients and a bias, which add to the distance of what looks like a known flaw."""
    types: list[str]
    typing: Tensor
    """The same for naming the type, with a column for each."""
    good: dict[str, float]
    """Severities by sample id, as are `defective`."""
    defective: dict[str, float]
    usual: list[str]
    """The good photos that set the thresholds: one of each part, and none that is odd."""
    odd: list[str]
    """Those that lie far above all the others."""
    familiar: list[float]
    """The severities that limit `pass`. Photos that only may show one part count as two here."""

    def is_known(self, whole_apart: Tensor) -> Tensor:
        """All but the same as a good image, whose one vote is then enough to end a false alarm."""
        return whole_apart < SAME_IMAGE * self.whole.median

    def heat(self, patches: Tensor, apart: Tensor, background: Tensor) -> Tensor:
        """The probe has learned from each image's worst patches, and can judge no others."""
        least = apart.topk(min(WORST, apart.shape[-1])).values[..., -1:]
        return _above(apart, background) + (apart >= least) * _affine(patches, self.probe)

    def severity(self, heat: Tensor, whole_apart: Tensor) -> Tensor:
        """For each image, from its patches' heat and the distance of its whole feature."""
        handicap = self.whole.median / ALIKE_WHOLES
        spreads = (whole_apart - self.whole.median) / self.whole.spread - handicap
        return _top_mean(heat).maximum(self.patch.median + spreads * self.patch.spread).clamp(min=0)

    def type_logits(self, patches: Tensor, apart: Tensor) -> Tensor:
        return _affine(_place(patches, apart), self.typing) / TYPE_TEMPERATURE

    def state(self) -> dict[str, Any]:
        by_id = {name: list(getattr(self, name).items()) for name in _BY_ID}
        return self._asdict() | by_id

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        scales = {name: Scale(*state[name]) for name in ("patch", "whole")}
        fields: dict[str, Any] = state | scales | {name: dict(state[name]) for name in _BY_ID}
        return cls(**fields)


_BY_ID = "good", "defective"


def fit(bank: Bank, setters: Collection[str] | None = None) -> Fit | None:
    """None with too few good images that differ. Only the `setters` may set the thresholds."""
    sure, wary = leave_out(bank)
    if len({bank.photos[id].original for id in sure.measured if id in bank.good}) < MIN_GOOD:
        return None
    ids, is_good = list(sure.measured), torch.tensor([id in bank.good for id in sure.measured])
    patches, apart, background, whole_apart = Measured.stacked(sure.measured.values())
    probed = _probed(patches, apart, is_good)

    may_set = bank.good.keys() if setters is None else setters
    parts = [id for id, *_ in sure.parts if id in may_set]
    parts = parts if len(parts) >= FEWEST_PARTS else [id for id in ids if id in bank.good]
    is_part = torch.tensor([id in parts for id in ids])
    labels = [bank.photos[id].label for id in ids if id not in bank.good]
    blank = Fit(
        Scale.of(_top_mean(_above(apart, background) + probed)[is_part]),
        Scale.of(whole_apart[is_part]),
        _probe(patches, apart, is_good),
        *_typing(_place(patches[~is_good], apart[~is_good]), labels),
        good={},
        defective={},
        usual=[],
        odd=[],
        familiar=[],
    )

    def severities(left: LeftOut) -> dict[str, float]:
        images = Measured.stacked(left.measured.values())
        found = blank.severity(_above(images.apart, images.background) + probed, images.whole_apart)
        return dict(zip(ids, found.tolist(), strict=True))

    found = severities(sure)
    usual = without_odd({id: found[id] for id in parts})
    odd, familiar = [id for id in parts if id not in usual], [found[id] for id in usual]
    if wary:
        higher, allowed = severities(wary), {*may_set} - {*odd}
        shots = ([id for id in part if id in allowed and id in higher] for part in wary.parts)
        worst = {(id := max(it, key=higher.__getitem__)): higher[id] for it in shots if it}
        if len(worst) >= FEWEST_PARTS:
            found, usual = higher, without_odd(worst)
    return blank._replace(
        good={id: each for id, each in found.items() if id in bank.good},
        defective={id: each for id, each in found.items() if id not in bank.good},
        usual=usual,
        odd=odd,
        familiar=familiar,
    )


def _above(apart: Tensor, background: Tensor) -> Tensor:
    return apart - BACKGROUND * background[..., None]


def _probed(patches: Tensor, apart: Tensor, is_good: Tensor) -> Tensor:
    """An image is scored by a probe that has not seen it, as new images will be."""
    added, folds = torch.empty_like(apart), torch.empty(len(apart), dtype=torch.long)
    folds[is_good.argsort(stable=True)] = torch.arange(len(apart)) % FOLDS
    for is_out in (folds == fold for fold in range(FOLDS)):
        probe = _probe(patches[~is_out], apart[~is_out], is_good[~is_out])
        added[is_out] = _affine(patches[is_out], probe)
    return added


def _probe(patches: Tensor, apart: Tensor, is_good: Tensor) -> Tensor:
    """Tells the worst patches of defective images from the worst of good ones."""
    if is_good.all():
        return torch.zeros(patches.shape[2] + 1)
    flaws = _top(patches[~is_good], apart[~is_good], FLAWED).flatten(0, 1)
    normal = _top(patches[is_good], apart[is_good], HARD_NEGATIVES).flatten(0, 1)
    examples = int((~is_good).sum())
    mass = DEFECT_MASS * examples / (examples + 1)
    is_flaw = torch.arange(len(flaws) + len(normal)) < len(flaws)
    rows = F.pad(torch.cat([flaws, normal]), [0, 1], value=1)
    weighted = rows.T * torch.where(is_flaw, mass / len(flaws), 1 / len(normal))
    coefficients, _ = ridge.solve(
        weighted @ rows, weighted @ is_flaw.float()[:, None], PROBE_PENALTY
    )
    return PROBE_WEIGHT * coefficients[:, 0]


def _typing(places: Tensor, labels: Sequence[str]) -> tuple[list[str], Tensor]:
    """Ridge regression, with all types alike."""
    types, width = sorted(set(labels)), places.shape[1]
    if not types:
        return types, torch.zeros(width + 1, 0)
    targets = torch.tensor([[float(label == each) for each in types] for label in labels])
    weights = targets @ (len(labels) / len(types) / targets.sum(dim=0))
    centre = weights @ places / len(labels)
    weighted = (places - centre).T * weights
    slopes, _ = ridge.solve(weighted @ (places - centre), weighted @ targets, TYPE_PENALTY)
    return types, torch.cat([slopes, -centre[None] @ slopes])


def _place(patches: Tensor, apart: Tensor) -> Tensor:
    """One feature for what is most wrong with each image."""
    return F.normalize(_top(patches, apart, FLAWED).mean(dim=1))


def _top(patches: Tensor, apart: Tensor, count: int) -> Tensor:
    best = apart.topk(min(count, apart.shape[1])).indices
    return patches.gather(1, best[..., None].expand(-1, -1, patches.shape[2]))


def _top_mean(heat: Tensor) -> Tensor:
    return heat.topk(min(TOP, heat.shape[1])).values.mean(dim=1)


def _affine(features: Tensor, coefficients: Tensor) -> Tensor:
    return features @ coefficients[:-1] + coefficients[-1]
