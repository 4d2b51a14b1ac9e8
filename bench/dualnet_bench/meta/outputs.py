"""How a predictor's outputs spread as it is meta-trained, for the paper's Figure 3."""

from collections.abc import Sequence

import torch

from dualnet.rules import UpdatePredictor
from dualnet.rules.learned import Move

STAGES = 0, 0.02, 0.1, 0.3, 0.8
"""Shares of meta-training."""
WIDEST, BINS = 2, 81


class Outputs:
    def __init__(self, steps: int) -> None:
        self.stages = {str(int(share * steps)): [0] * BINS for share in STAGES}
        """A histogram of h from −WIDEST to WIDEST, by step. Its ends take in all beyond."""

    @torch.no_grad()
    def note(self, step: int, predictor: UpdatePredictor, moves: Sequence[Move]) -> None:
        if counts := self.stages.get(str(step)):
            outputs = torch.cat([predictor(move.inputs).cpu() for move in moves])
            more = outputs.clamp(-WIDEST, WIDEST).histc(BINS, -WIDEST, WIDEST)
            self.stages[str(step)] = (torch.tensor(counts) + more.long()).tolist()
