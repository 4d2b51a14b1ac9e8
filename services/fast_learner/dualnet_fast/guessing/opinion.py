"""What the teacher makes of the labelled samples, and whether that is worth hearing."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.serving.calibration import MIN_ROWS, clearly_lower, misses, scorable
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, ReadOut
from dualnet.serving.row import Row
from dualnet.serving.table import Table
from dualnet.serving.tag_sets import TagSets

PENALTY = 1


class Opinion(NamedTuple):
    classes: list[str] = []  # noqa: RUF012
    scores: Mapping[str, Tensor] = {}
    """By id, each from a ridge regression that was fitted without that sample."""
    is_weak: bool = False
    """The served features do clearly better, with the same labels."""


def second_opinion(model: ServedModel, seen: Mapping[str, Tensor]) -> Opinion:
    """`seen` are the teacher's features of labelled samples, by id."""
    table = model.read_out.table
    rows = {id: table.rows[id] for id in seen}
    labels = {id: row.label for id, row in rows.items()}
    if len(classes := sorted(set(labels.values()))) < 2:
        return Opinion()
    theirs = _left_out(rows, torch.stack(list(seen.values())).float())
    # Rows that the network was trained on would flatter it.
    unseen = model.labels.held_out if model.encoder.is_trained else labels
    tested = scorable(labels).keys() & unseen
    if len(tested) >= MIN_ROWS:
        truths = torch.tensor(list(map(classes.index, labels.values())))
        is_tested = torch.tensor([id in tested for id in rows])
        ours = _errors(_left_out(rows, table.features(rows)), truths, classes)
        if clearly_lower(ours[is_tested], to_beat=_errors(theirs, truths, classes)[is_tested]):
            return Opinion(is_weak=True)
    return Opinion(classes, dict(zip(rows, theirs, strict=True)))


def _errors(scores: Tensor, truths: Tensor, classes: list[str]) -> Tensor:
    sets = TagSets.of(classes)
    return sets.misrankings(scores, truths) if sets else misses(scores, truths)


def _left_out(rows: Mapping[str, Row], features: Tensor) -> Tensor:
    pairs = zip(rows.items(), F.normalize(features - features.mean(dim=0)), strict=True)
    changes = {id: row._replace(feature=feature) for (id, row), feature in pairs}
    table = Table(features.shape[1]).changed(changes)
    readout = ReadOut.solve(table.summary(), Calibration(PENALTY))
    return readout.leave_one_out(table.select(rows), torch.empty(0)).ridge
