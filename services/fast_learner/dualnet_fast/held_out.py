"""Tells the slow learner which samples' labels and teacher's features it must not train on."""

from dualnet.stores.snapshots import HeldOut, SnapshotBoard
from dualnet_fast.index.index import LabelIndex

POLL_SECONDS = 0.1


class HeldOutNotices:
    def __init__(self, board: SnapshotBoard, index: LabelIndex, epoch: int) -> None:
        self._board, self._index, self._epoch = board, index, epoch
        self._event: int | None = None

    def turn(self) -> float:
        model = self._index.current()
        if model.event != self._event or not self._board.has_held_out():
            self._board.publish_held_out(
                HeldOut(self._epoch, model.event, list(model.labels.held_out))
            )
            self._event = model.event
        return POLL_SECONDS
