"""The trained classifier, which grows a row when a label names a new class."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.runtime.hardware import send

COSINE_SCALE = 32


class Class(NamedTuple):
    label: str
    task: str | None = None
    """Whose head it is in. A task-free model has the one head of None."""


class Head(nn.Module):
    """Each row is a parameter of its own, so growing disturbs no optimiser state or average."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.cosine = kind == "cosine"
        self.classes: dict[Class, int] = {}
        self.rows = nn.ParameterList()

    def add_class(self, name: Class, mean_feature: Tensor) -> nn.Parameter:
        """A cosine row starts at its class's mean. A linear row, with its bias, starts at zero."""
        if self.cosine:
            row = nn.Parameter(F.normalize(mean_feature.detach(), dim=0))
        else:
            row = nn.Parameter(mean_feature.new_zeros(len(mean_feature) + 1))
        self.classes[name] = len(self.rows)
        self.rows.append(row)
        return row

    def keep(self, names: Sequence[Class]) -> None:
        """Drop the rows of all other classes."""
        self.rows = nn.ParameterList(self.rows[self.classes[name]] for name in names)
        self.classes = {name: position for position, name in enumerate(names)}

    def rename(self, old: str, new: str) -> None:
        """In each task that does not have the new name yet."""
        for name in [name for name in self.classes if name.label == old]:
            if (renamed := name._replace(label=new)) not in self.classes:
                self.classes = {
                    renamed if it == name else it: at for it, at in self.classes.items()
                }

    def aim(self, name: Class, direction: Tensor) -> None:
        """Point a cosine row."""
        self.rows[self.classes[name]].data.copy_(F.normalize(direction, dim=0))

    def within(self, tasks: Sequence[str | None], logits: Tensor) -> Tensor:
        """Leave each row of logits only the classes of its task."""
        outside = {task: [name.task != task for name in self.classes] for task in set(tasks)}
        if not any(map(any, outside.values())):
            return logits
        mask = send([outside[task] for task in tasks], logits.device)
        return logits.masked_fill(mask, -torch.inf)

    def forward(self, features: Tensor) -> Tensor:
        rows = torch.stack(list(self.rows))
        if self.cosine:
            return COSINE_SCALE * F.linear(F.normalize(features), F.normalize(rows))
        return F.linear(features, rows[:, :-1], rows[:, -1])
