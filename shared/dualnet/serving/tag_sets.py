"""From the scores of sets of tags, which are a table's classes, to those of the tags.

Ridge regression is linear, so a tag's score is the sum of the scores of the sets that have it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.tags import is_joined, tags_in

SLOPE, MIDDLE = 8.0, 0.45
"""From a tag's score to its logit, before any fit."""


class TagSets(NamedTuple):
    tags: list[str]
    members: Tensor
    """Whether each set has each tag."""

    @classmethod
    def of(cls, classes: Sequence[str]) -> Self | None:
        """None for ordinary classes."""
        if not is_joined(classes[0]):
            return None
        tags = sorted({tag for label in classes for tag in tags_in(label)})
        return cls(tags, torch.tensor([[it in tags_in(each) for it in tags] for each in classes]))

    def by_tag(self, scores: Tensor) -> Tensor:
        return scores @ self.members.to(scores.dtype)

    def likelihoods(self, scores: Tensor) -> Tensor:
        """Scores under which a set is as likely as its tags are together."""
        return (self.by_tag(scores) - MIDDLE) @ self.members.T.to(scores.dtype)

    def loss(self, scores: Tensor, targets: Tensor) -> float:
        """The log loss of all rows' tags. That of their sets would be ruled by the rare sets."""
        logits, truths = SLOPE * (self.by_tag(scores) - MIDDLE), self.members[targets]
        return float(F.binary_cross_entropy_with_logits(logits, truths.to(logits), reduction="sum"))

    def misrankings(self, scores: Tensor, targets: Tensor) -> Tensor:
        """For each row and each of its tags, the share of rows without it that score as high."""
        errors = scores.new_zeros(len(scores))
        for own, has in zip(self.by_tag(scores).T, self.members[targets].T, strict=True):
            others = own[~has].sort().values
            errors[has] += (len(others) - torch.searchsorted(others, own[has])) / max(
                1, len(others)
            )
        return errors
