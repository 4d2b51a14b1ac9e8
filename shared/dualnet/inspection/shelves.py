"""How far a patch is from the good ones, by a vote of the bank's shelves."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.runtime.hardware import Hardware, send

PATCHES_AT_ONCE = 256
ECHO_SLOPE = 20
FAR = 2.0
"""No two features of unit length have a larger cosine distance."""


class Shelves(NamedTuple):
    """The bank's rows, laid out for one matrix product."""

    matrix: Tensor
    sizes: list[int]
    radii: Tensor
    """Every patch of a shelf's images is this near to one of its rows."""
    owners: Tensor
    """For each row, its image's position among the good ones."""

    @classmethod
    def of(
        cls, rows: Tensor, sizes: list[int], radii: Tensor, owners: Tensor, hardware: Hardware
    ) -> "Shelves":
        matrix = send(_with_one(-F.normalize(rows.float())), hardware.device).to(hardware.dtype)
        return cls(matrix, sizes, radii, owners)

    def nearest(self, patches: Tensor, hidden: Tensor | None = None) -> Tensor:
        """Each patch's cosine distance to each shelf, less the rows of the hidden images.

        The product gives 1 − cosine at once, as a cosine near 1 would lose its digits in bf16.
        """
        matrix, found = self.matrix, []
        rows = None if hidden is None else send(hidden[self.owners].nonzero()[:, 0], matrix.device)
        for some in send(_with_one(patches), matrix.device).to(matrix.dtype).split(PATCHES_AT_ONCE):
            apart = matrix @ some.T
            if rows is not None:
                apart.index_fill_(0, rows, FAR)
            none = apart.new_full(apart.shape[1:], FAR)
            shelves = [each.amin(dim=0) if len(each) else none for each in apart.split(self.sizes)]
            found.append(torch.stack(shelves, dim=1))
        return torch.cat(found).float().cpu().clamp(min=0)

    def distances(self, patches: Tensor, hidden: Tensor | None = None) -> Tensor:
        """The median over the shelves, so that a few bad images among the good hide no defect."""
        nearest = self.nearest(patches, hidden)
        # Of two middle values, torch takes the lower, and the higher withstands one more bad image.
        median = -(-nearest).masked_fill(nearest >= FAR, torch.nan).nanmedian(dim=1).values
        return median.nan_to_num(FAR).minimum(echo(nearest, self.radii))


def echo(nearest: Tensor, radii: Tensor) -> Tensor:
    """One image does vouch for what is all but the same as itself, which ends a false alarm."""
    return (radii + ECHO_SLOPE * (nearest - radii).clamp(min=0)).amin(dim=-1)


def _with_one(features: Tensor) -> Tensor:
    """And with zeros, up to a width that matrix kernels like."""
    with_one = F.pad(features, [0, 1], value=1)
    return F.pad(with_one, [0, -with_one.shape[1] % 16])
