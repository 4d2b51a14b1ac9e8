"""Finds images of one class that are far more alike than its images usually are.

A burst of frames of one object is one piece of evidence. Tested on one frame after learning
another, any model looks perfect, and every new object then looks strange.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from dualnet.schemas.messages import Labeled
from dualnet.serving.readout import Rows, Summary, distances, gaps
from dualnet.serving.table import Table

LARGEST_BURST = 0.2
"""As a share of its class. A larger group is a kind of image that will come again."""
NEAR_GAP = 1 / 3
"""As a share of the distance that takes in more rows than the largest burst."""
ROUNDING = 0.002
"""Equal features can seem this far apart."""


def originals_of(
    table: Table, samples: Iterable[Labeled], features: Mapping[str, Tensor]
) -> dict[str, str]:
    """For each sample that is a near-duplicate of earlier ones, the id of the oldest."""
    arriving: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
    for sample in samples:
        arriving[sample.label][sample.id] = features[sample.id]
    found: dict[str, str] = {}
    for label, new in arriving.items():
        members = table.members(label) | new
        ids, rows = list(members), torch.stack(list(members.values()))
        near = are_near(gaps(torch.stack(list(new.values())), rows))
        for id, near_it in zip(new, near, strict=True):
            if near_it.any() and (oldest := ids[near_it.byte().argmax()]) != id:
                found[id] = oldest
    return found


def merge_near_duplicates(table: Summary, rows: Rows, alike: int = 0) -> tuple[Rows, Tensor]:
    """Each row as the weighted mean of its near-duplicates, so that they are left out with it.

    With them comes each row's distance to every class's nearest row that is no near-duplicate.
    """
    features, weights = rows.features.clone(), rows.weights.clone()
    nearest = distances(table.members, rows.features)
    for position in rows.targets.unique().tolist():
        own, members = rows.targets == position, table.members[position]
        apart = gaps(rows.features[own], members)
        itself = apart.topk(1 + min(alike, int(LARGEST_BURST * len(members))), largest=False)
        near = are_near(apart).scatter(1, itself.indices, True)
        shares = near * table.weights[position]
        weights[own] = shares.sum(dim=1)
        features[own] = (shares / weights[own, None]).float() @ members
        nearest[own, position] = apart.masked_fill(near, torch.inf).amin(dim=1)
    return Rows(features, rows.targets, weights), nearest


def are_near(apart: Tensor) -> Tensor:
    """From the distances of some of a class's rows to all of them."""
    usual = apart.kthvalue(int(LARGEST_BURST * apart.shape[1]) + 1, keepdim=True).values
    return apart + ROUNDING < NEAR_GAP * usual
