"""Measures each labelled photo as if it were new: against the photos of all other parts."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.inspection.bank import SAMPLED, Bank, Excerpt

MIN_GOOD = 6
MOST_SHOTS = 8
"""More photos that look alike are a kind of part, which will come again."""
SAME_PART = 0.75
"""Of the distance that takes in more photos than that."""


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


def leave_out(bank: Bank) -> tuple[dict[str, Measured], list[str]]:
    """All photos by id, and the id of one photo of each good part."""
    if len(good := bank.good) < MIN_GOOD:
        return {}, []
    excerpts = {id: it.excerpt for id, it in sorted(bank.photos.items()) if it.excerpt}
    by_photo = {id: bank.rows.distances(patches_of(each)) for id, each in excerpts.items()}
    of_worst = torch.stack([by_photo[id][: len(it.worst)].mean(dim=0) for id, it in good.items()])
    duplicates = torch.stack([bank.duplicates(id, each.whole) for id, each in good.items()])
    hidden = dict(zip(good, duplicates | _of_one_part(of_worst), strict=True))

    measured, parts, covered = {}, [], torch.zeros(len(good), dtype=torch.bool)
    for id, excerpt in excerpts.items():
        if not (own := hidden.get(id, torch.zeros_like(covered))).all():
            whole_apart = bank.whole_distances(excerpt.whole)[~own].amin()
            apart = bank.rows.vote(by_photo[id], own)
            measured[id] = Measured.of(bank, excerpt, apart, whole_apart)
    for at, id in enumerate(good):
        if id in measured and not covered[at]:
            parts.append(id)
            covered |= hidden[id]
    return measured, parts


def _of_one_part(apart: Tensor) -> Tensor:
    """Shots of one part share its oddest patches, even if their light and their place differ."""
    apart = ((apart + apart.T) / 2).fill_diagonal_(0)
    usual = apart.kthvalue(min(MOST_SHOTS, len(apart) // 2) + 1).values
    return apart < SAME_PART * (usual[:, None] * usual).sqrt()
