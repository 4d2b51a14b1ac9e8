"""Compares versions by their leave-one-out losses on the same held-out rows."""

import math
from collections.abc import Mapping

from torch import Tensor

from dualnet_fast.readout import ReadOut, calibrate, scorable
from dualnet_fast.table import Row, Table

MIN_ROWS = 20

Labels = Mapping[str, str]
"""By sample id."""


def telling_rows(held_out: Labels) -> dict[str, str]:
    """The held-out rows that can tell versions apart, or none if they are too few."""
    pairs = list(held_out.items())
    rows = dict(pairs[position] for position in scorable(list(held_out.values())))
    return rows if len(rows) >= MIN_ROWS and len(set(rows.values())) > 1 else {}


def losses_under(readout: ReadOut, rows: Labels, features: Tensor) -> Tensor:
    """The losses of rows that the read-out was fitted to, among others."""
    left_out = readout.leave_one_out(features, list(rows.values()))
    return left_out.losses(readout.calibration.temperature)


def losses_alone(rows: Labels, features: Mapping[str, Tensor]) -> Tensor:
    """The losses under a read-out of these rows only, which spares computing a whole table."""
    table = Table(width=len(next(iter(features.values()))))
    table.update({id: Row(label, features[id]) for id, label in rows.items()})
    stacked = table.features(rows)
    return losses_under(calibrate(table.moments(), stacked, list(rows.values())), rows, stacked)


def clearly_lower(losses: Tensor, rival: Tensor) -> bool:
    """Whether the mean gain, row by row, exceeds its own standard error."""
    gains = rival - losses
    return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))
