"""Read-outs of one task's classes, which tell whether an image is unknown to that task.

The whole table cannot: it knows another task's images as well as this one's.
"""

import heapq
import zlib

from dualnet.serving.calibration import MAX_ROWS, MIN_ROWS, scorable, with_own_limit
from dualnet.serving.encoder import Encoder
from dualnet.serving.labels import Labels
from dualnet.serving.readout import ReadOut
from dualnet.serving.scorers import ReadOutScorer
from dualnet.serving.table import Table

KEPT = 32


class TaskReadOuts:
    """Each is fitted when first asked for, and again once its classes have changed.

    Successive models share this cache. It needs no lock, as it is replaced and never changed.
    """

    def __init__(self, unknown_share: float) -> None:
        self._unknown_share = unknown_share
        self._kept: dict[str, tuple[object, ReadOut | None]] = {}

    def get(
        self, task: str, encoder: Encoder, scorer: ReadOutScorer, labels: Labels
    ) -> ReadOut | None:
        """None if the task has all the classes."""
        classes = list(labels.classes(task))
        if len(classes) in (0, len(scorer.classes)):
            return None
        basis = encoder.name, scorer.calibration, [labels.digests[each] for each in classes]
        fitted_to, readout = self._kept.get(task, (None, None))
        if fitted_to != basis:
            readout = self._fit(classes, encoder, scorer, labels)
            self._kept = dict([*[*self._kept.items()][1 - KEPT :], (task, (basis, readout))])
        return readout

    def _fit(
        self, classes: list[str], encoder: Encoder, scorer: ReadOutScorer, labels: Labels
    ) -> ReadOut | None:
        whole, quota = scorer.table, max(2, MAX_ROWS // len(classes))
        drawn = {
            id: label
            for label in classes
            for id in heapq.nsmallest(quota, whole.members(label), key=_shuffle)
        }
        held_out = {id: label for id, label in labels.held_out.items() if label in classes}
        # Rows that the weights were trained on look more familiar than new images will.
        unseen = held_out if encoder.is_trained else drawn
        if len(telling := scorable(unseen)) < MIN_ROWS:
            # With no limit of its own, an image is known only if it scores well in these classes.
            return scorer.readout and scorer.readout.among(classes)
        table = Table(whole.width).changed({id: whole.rows[id] for id in drawn | unseen})
        return with_own_limit(
            scorer.calibration, table.summary(), table.select(telling), self._unknown_share
        )


def _shuffle(id: str) -> int:
    """The same samples give the same draw, in whatever order they came."""
    return zlib.crc32(id.encode())
