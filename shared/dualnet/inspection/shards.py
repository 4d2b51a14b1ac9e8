"""How far a patch is from the good ones, by a vote of the bank's shards."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.runtime.hardware import Hardware, send

PATCHES_AT_ONCE = 1024
FEWEST_VOTES, MOST_VOTES, IMAGES_A_VOTE = 2, 5, 20
FAR = 2.0
"""No two features of unit length have a larger cosine distance."""


class Shards(NamedTuple):
    """Those of the bank that have rows, laid out for matrix products."""

    matrices: list[Tensor]
    owners: list[Tensor]
    """For each row, its image's position among the good ones."""
    votes: int
    """A look is good only if so many shards have it. A few bad images then hide nothing."""

    @classmethod
    def of(cls, rows: list[Tensor], owners: list[Tensor], images: int, on: Hardware) -> "Shards":
        """Few images seldom include a bad one, and seldom share a rare good look."""
        votes = min(MOST_VOTES, FEWEST_VOTES + images // IMAGES_A_VOTE, len(rows) // 2 + 1)
        negated = (_with_one(-F.normalize(each.float())) for each in rows)
        return cls([send(it, on.device).to(on.dtype) for it in negated], owners, votes)

    def nearest(self, patches: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Each patch's cosine distance to each shard, less the rows of the hidden images.

        The product gives 1 − cosine at once, as a cosine near 1 would lose its digits in bf16.
        """
        device, found = self.matrices[0].device, []
        parts = send(_with_one(patches), device).to(self.matrices[0].dtype).split(PATCHES_AT_ONCE)
        for matrix, owners in zip(self.matrices, self.owners, strict=True):
            rows = owners[:0] if hidden is None else hidden[owners].nonzero()[:, 0]
            products = ((some @ matrix.T).index_fill_(1, send(rows, device), FAR) for some in parts)
            found.append(torch.cat([each.amin(dim=1) for each in products]))
        return torch.stack(found, dim=1).float().cpu().clamp(min=0)

    def distances(self, patches: Tensor, hidden: Tensor | None = None) -> Tensor:
        nearest = self.nearest(patches, hidden)
        left = int((nearest[0] < FAR).sum())
        return nearest.kthvalue(max(1, min(self.votes, left))).values


def _with_one(features: Tensor) -> Tensor:
    """And with zeros, up to a width that matrix kernels like."""
    with_one = F.pad(features, [0, 1], value=1)
    return F.pad(with_one, [0, -with_one.shape[1] % 16])
