"""A labelled sample, as a read-out counts it."""

from typing import NamedTuple

from torch import Tensor

REPEAT_MASS = 0.05
"""What a sample counts for when its class already has many that are near-identical to it."""


class Row(NamedTuple):
    label: str
    feature: Tensor
    repeat: bool = False

    @property
    def mass(self) -> float:
        return REPEAT_MASS if self.repeat else 1

    def is_same_as(self, other: "Row") -> bool:
        is_alike = (self.label, self.repeat) == (other.label, other.repeat)
        return is_alike and self.feature is other.feature
