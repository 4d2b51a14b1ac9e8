"""The trained classifier, which grows a row when a label names a new class."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

COSINE_SCALE = 32


class Head(nn.Module):
    """Each row is a parameter of its own, so growing disturbs no optimiser state or average."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.cosine = kind == "cosine"
        self.classes: dict[str, int] = {}
        self.rows = nn.ParameterList()

    def add_class(self, label: str, mean_feature: Tensor) -> nn.Parameter:
        """A cosine row starts at its class's mean. A linear row, with its bias, starts at zero."""
        if self.cosine:
            row = nn.Parameter(F.normalize(mean_feature.detach(), dim=0))
        else:
            row = nn.Parameter(mean_feature.new_zeros(len(mean_feature) + 1))
        self.classes[label] = len(self.rows)
        self.rows.append(row)
        return row

    def aim(self, label: str, direction: Tensor) -> None:
        """Point a cosine row."""
        self.rows[self.classes[label]].data.copy_(F.normalize(direction, dim=0))

    def forward(self, features: Tensor) -> Tensor:
        rows = torch.stack(list(self.rows))
        if self.cosine:
            return COSINE_SCALE * F.linear(F.normalize(features), F.normalize(rows))
        return F.linear(features, rows[:, :-1], rows[:, -1])
