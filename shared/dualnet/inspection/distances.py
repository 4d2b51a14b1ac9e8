"""How far a patch is from the good photos."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.runtime.hardware import Hardware, send

PATCHES_AT_ONCE = 512
MANY_PHOTOS = 20
EDGE = 2
"""In patches. A patch's feature also tells of its neighbours."""
USUAL_EDGE = 1.3
"""Times the image's distances. A part's own rim varies more than its face, and often breaks."""
FAR = 2.0
"""No two features of unit length have a larger cosine distance."""


class Rows(NamedTuple):
    """The bank's patches, as many of each good photo, laid out for a matrix product."""

    matrix: Tensor
    voters: Tensor
    """A number for each photo, which its near-duplicates share."""

    @classmethod
    def of(cls, patches: Tensor, voters: Tensor, on: Hardware) -> "Rows":
        negated = _with_one(-F.normalize(patches.flatten(0, 1).float()))
        return cls(send(negated, on.device).to(on.dtype), voters)

    def distances(self, patches: Tensor) -> Tensor:
        """Each patch's cosine distance to the nearest patch of each photo.

        The product gives 1 − cosine at once, as a cosine near 1 would lose its digits in bf16.
        """
        given = send(_with_one(patches), self.matrix.device).to(self.matrix.dtype)
        products = (some @ self.matrix.T for some in given.split(PATCHES_AT_ONCE))
        nearest = [each.unflatten(1, (len(self.voters), -1)).amin(dim=2) for each in products]
        return torch.cat(nearest).float().cpu().clamp(min=0)

    def vote(self, by_photo: Tensor, hidden: Tensor | None = None) -> Tensor:
        """The mean distance to the nearest few photos.

        Among many, the nearest is left out, so that one flawed photo hides no flaw.
        """
        shown = self.voters if hidden is None else self.voters[~hidden]
        by_photo = by_photo if hidden is None else by_photo[..., ~hidden]
        return vote(by_photo, *self.ballot(shown))

    def ballot(self, shown: Tensor | None = None) -> tuple[Tensor, int, int]:
        """The photos' voters, counted from 0, how many these are, and how many to leave out."""
        names, numbers = (self.voters if shown is None else shown).unique(return_inverse=True)
        return numbers, len(names), int(len(self.voters.unique()) >= MANY_PHOTOS and len(names) > 1)


def vote(by_photo: Tensor, voters: Tensor, count: int, skipped: int) -> Tensor:
    by_voter = by_photo.new_full((*by_photo.shape[:-1], count), FAR)
    by_voter = by_voter.scatter_reduce(-1, voters.expand_as(by_photo), by_photo, "amin")
    nearest = by_voter.topk(min(count, 3 + 2 * skipped), largest=False).values
    return nearest[..., skipped:].mean(dim=-1)


def edge_weights(apart: Tensor) -> Tensor:
    """For (image, row, column). A part that lies a little off changes a whole edge of the image.

    So the outer patches count for less where their edge is distant all along, as a flaw is not.
    """
    usual, weights = _upper_quartile(apart.flatten(1))[:, None], torch.ones_like(apart)
    for along, across in [(2, 1), (1, 2)]:
        places = torch.arange(length := apart.shape[across])
        lines = usual / _upper_quartile(apart, along).clamp(min=1e-6)
        lines = lines.maximum((USUAL_EDGE * lines).square()).clamp(max=1)
        lines = torch.where((places < EDGE) | (places >= length - EDGE), lines, 1)
        weights = weights.minimum(lines.unsqueeze(along))
    return weights


def _upper_quartile(values: Tensor, dim: int = -1) -> Tensor:
    return values.topk(values.shape[dim] // 4 + 1, dim).values.amin(dim)


def _with_one(features: Tensor) -> Tensor:
    """And with zeros, up to a width that matrix kernels like."""
    with_one = F.pad(features, [0, 1], value=1)
    return F.pad(with_one, [0, -with_one.shape[1] % 16])
