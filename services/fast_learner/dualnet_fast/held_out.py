"""Tells the slow learner which samples' labels and teacher's features it must not train on."""

from dualnet.stores.snapshots import HeldOut, SnapshotBoard
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.training.loop import WAIT_SECONDS, Training

POLL_SECONDS = 0.1


class HeldOutNotices:
    def __init__(self, board: SnapshotBoard, index: LabelIndex, training: Training) -> None:
        self._board, self._index, self._training = board, index, training
        self._event: int | None = None

    def turn(self) -> float:
        if not self._training.has_turn():
            return WAIT_SECONDS
        model, epoch = self._index.current(), self._training.link.shared.epoch
        if model.event != self._event or not self._board.has_held_out():
            self._board.publish_held_out(HeldOut(epoch, model.event, list(model.labels.held_out)))
            self._event = model.event
        return POLL_SECONDS
