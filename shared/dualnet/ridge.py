"""Ridge regression, for the read-out, the teacher's guesses, distillation and inspection."""

from typing import NamedTuple

import torch
from torch import Tensor


class Ridge(NamedTuple):
    coefficients: Tensor
    cholesky: Tensor
    """The lower factor of G + λI."""


def solve(gram: Tensor, sums: Tensor, penalty: float | Tensor) -> Ridge:
    """(G + λI)⁻¹S, where G = XᵀWX and S = XᵀWY. λ is one number, or one for each row of G."""
    system = gram.clone()
    system.diagonal().add_(penalty)
    # The check would make a GPU wait.
    cholesky = torch.linalg.cholesky_ex(system, check_errors=system.is_cpu).L
    return Ridge(torch.cholesky_solve(sums, cholesky), cholesky)
