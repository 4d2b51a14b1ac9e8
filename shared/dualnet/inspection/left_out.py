"""Measures each labelled photo as if it were new: against the photos of all other parts."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.inspection.bank import SAMPLED, Bank, Excerpt

MIN_GOOD = 6
MOST_SHOTS = 8
"""More photos that look alike are a kind of part, which will come again."""
SAME_PART, MAYBE_SAME_PART = 0.75, 0.8
"""Shots of one part share its oddest patches, even if their light and their place differ."""
FEW_PARTS = 2 / 3
"""With at most so many parts for each photo, shots are common, and some will be missed."""
SHARED = 0.25
"""The bank has only some of a photo's patches, so only this share need find their match."""


class Measured(NamedTuple):
    patches: Tensor
    """An image's worst."""
    apart: Tensor
    """Their distances."""
    background: Tensor
    """The mean distance of all its patches."""
    whole_apart: Tensor

    @classmethod
    def of(cls, bank: Bank, excerpt: Excerpt, apart: Tensor, whole_apart: Tensor) -> Self:
        """`apart` is for the patches that `patches_of` gives."""
        worst, sample = apart.tensor_split([len(excerpt.worst)])
        background = sample.mean() if bank.has_samples else torch.zeros(())
        patches = F.normalize(excerpt.worst.float())
        return cls(patches, worst * excerpt.weights, background, whole_apart)

    @classmethod
    def stacked(cls, images: Iterable[Self]) -> Self:
        return cls(*map(torch.stack, zip(*images, strict=True)))


def patches_of(excerpt: Excerpt) -> Tensor:
    return F.normalize(torch.cat([excerpt.worst, excerpt.sample[:SAMPLED]]).float())


class LeftOut(NamedTuple):
    measured: dict[str, Measured]
    """All photos by id."""
    parts: list[list[str]]
    """The ids of each good part's photos."""


def leave_out(bank: Bank) -> tuple[LeftOut, LeftOut | None]:
    """Without the photos that surely show the same part, and without all that may.

    Shots cannot always be told from parts of one kind. The second is None unless shots are common.
    """
    if len(good := bank.good) < MIN_GOOD:
        return LeftOut({}, []), None
    excerpts = {id: it.excerpt for id, it in sorted(bank.photos.items()) if it.excerpt}
    by_photo = {id: bank.rows.distances(patches_of(each)) for id, each in excerpts.items()}
    wholes = {id: bank.whole_distances(each.whole) for id, each in excerpts.items()}

    def without(same: Tensor) -> LeftOut:
        hidden, covered = dict(zip(good, same, strict=True)), torch.zeros_like(same[0])
        measured, parts = {}, []
        for id, excerpt in excerpts.items():
            if not (own := hidden.get(id, torch.zeros_like(covered))).all():
                apart = bank.rows.vote(by_photo[id], own)
                measured[id] = Measured.of(bank, excerpt, apart, wholes[id][~own].amin())
        for at, id in enumerate(good):
            if id in measured and not covered[at]:
                parts.append(
                    [id, *(it for it in compress(good, hidden[id] & ~covered) if it != id)]
                )
                covered |= hidden[id]
        return LeftOut(measured, parts)

    worst = torch.stack([by_photo[id][: len(it.worst)] for id, it in good.items()])
    surely = torch.stack([bank.duplicates(id, each.whole) for id, each in good.items()])
    surely |= _relative(worst.mean(dim=1)) < SAME_PART
    if len((sure := without(surely)).parts) > FEW_PARTS * len(good):
        return sure, None
    wary = without(surely | _may_be_one_part(worst, torch.stack([wholes[id] for id in good])))
    return sure, wary._replace(measured=sure.measured | wary.measured)


def _may_be_one_part(worst: Tensor, wholes: Tensor) -> Tensor:
    """Two shots that differ much are still joined by a shot that lies between them."""
    apart = (_relative(worst.quantile(SHARED, dim=1)) * _relative(wholes)).sqrt()
    near = (apart < MAYBE_SAME_PART).float()
    return near @ near > 0


def _relative(apart: Tensor) -> Tensor:
    """Each pair's distance, over the one that takes in more photos than a part has shots."""
    apart = ((apart + apart.T) / 2).fill_diagonal_(0)
    usual = apart.kthvalue(min(MOST_SHOTS, len(apart) // 2) + 1).values
    return apart / (usual[:, None] * usual).sqrt()
