"""Keeps the current model's confidences and thresholds fitted to its labels."""

from dualnet.serving.calibration import MAX_ROWS, MIN_ROWS, calibrate, scorable
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.index.published import Published

REFIT_AFTER = 0.1
"""The share of the table that must have changed, by rows or with all classes alike."""


def refit(index: LabelIndex) -> bool:
    """A fit takes seconds, so it is made of a snapshot. False means that none was due."""
    if due := is_due(snapshot := index.published):
        index.calibrate(snapshot, _fit(snapshot.current))
    return due


def is_due(published: Published) -> bool:
    changes, sizes = published.unfitted, published.current.labels.classes()
    if not (changes and sizes):
        return False
    if published.current.read_out.calibration.novelty_limit is None:
        return True
    by_class = sum(changes[label] / size for label, size in sizes.items()) / len(sizes)
    return max(by_class, changes.total() / sum(sizes.values())) > REFIT_AFTER


def is_overdue(published: Published) -> bool:
    """Half of the table is new to the last fit."""
    return 2 * published.unfitted.total() > len(published.current.labels.entries)


def _fit(model: ServedModel) -> Calibration:
    table = model.read_out.table
    # Rows that the network was trained on would make it look surer than it is.
    labels = scorable(model.labels.held_out if model.encoder.is_trained else table.spread(MAX_ROWS))
    if len(labels) >= MIN_ROWS:
        unknown_share, early = model.recipe.unknown_share, model.encoder.network.early_width
        return calibrate(table.summary(), table.select(labels), unknown_share, early).calibration
    is_void = len(table.rows) < MIN_ROWS  # What it was fitted to has been deleted.
    return Calibration() if is_void else model.read_out.calibration
