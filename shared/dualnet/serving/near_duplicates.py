"""Finds twins: images of one class that are far more alike than its images usually are.

A burst of frames of one object is one piece of evidence. Tested on one frame after learning
another, any model looks perfect, and every new object then looks strange.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from dualnet.schemas import Labeled
from dualnet.serving.readout import Rows, Summary, distances, gaps
from dualnet.serving.table import Table

LARGEST_BURST = 0.2
"""As a share of its class. A larger group is a kind of image that will come again."""
TWIN_GAP = 1 / 3
"""As a share of the distance that takes in more rows than the largest burst."""
ROUNDING = 0.002
"""Equal features can seem this far apart."""


def earlier_twins(
    table: Table, samples: Iterable[Labeled], features: Mapping[str, Tensor]
) -> dict[str, str]:
    """The id of the oldest twin, for those of the samples that have one before them."""
    arriving: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
    for sample in samples:
        arriving[sample.label][sample.id] = features[sample.id]
    found: dict[str, str] = {}
    for label, new in arriving.items():
        members = table.members(label) | new
        ids, rows = list(members), torch.stack(list(members.values()))
        twins = _are_twins(gaps(torch.stack(list(new.values())), rows))
        for id, its_twins in zip(new, twins, strict=True):
            if its_twins.any() and (oldest := ids[its_twins.byte().argmax()]) != id:
                found[id] = oldest
    return found


def merge_twins(table: Summary, rows: Rows) -> tuple[Rows, Tensor]:
    """Each row as the weighted mean of its twins, so that leaving it out leaves them out too.

    With them comes each row's distance to every class's nearest row that is no twin of it.
    """
    features, weights = rows.features.clone(), rows.weights.clone()
    nearest = distances(table.members, rows.features)
    for position in rows.targets.unique().tolist():
        own, members = rows.targets == position, table.members[position]
        apart = gaps(rows.features[own], members)
        twins = _are_twins(apart).scatter(1, apart.argmin(dim=1, keepdim=True), True)  # And itself.
        shares = twins * table.weights[position]
        weights[own] = shares.sum(dim=1)
        features[own] = (shares / weights[own, None]).float() @ members
        nearest[own, position] = apart.masked_fill(twins, torch.inf).amin(dim=1)
    return Rows(features, rows.targets, weights), nearest


def _are_twins(apart: Tensor) -> Tensor:
    """From the distances of some of a class's rows to all of them."""
    usual = apart.kthvalue(int(LARGEST_BURST * apart.shape[1]) + 1, keepdim=True).values
    return apart + ROUNDING < TWIN_GAP * usual
