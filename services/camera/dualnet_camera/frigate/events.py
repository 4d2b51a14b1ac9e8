"""Frigate's messages about tracked objects, of which only each object's newest counts."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Collection

from pydantic import BaseModel, ValidationError

from dualnet.errors import explain

MOST_WAITING = 1000

log = logging.getLogger(__name__)


class Snapshot(BaseModel):
    frame_time: float
    box: tuple[int, int, int, int]
    """Left, top, right and bottom, in the pixels of that frame."""


class Tracked(BaseModel):
    id: str
    camera: str
    label: str
    sub_label: tuple[str | None, float | None] | None = None
    false_positive: bool
    snapshot: Snapshot | None
    """Frigate's best frame of it so far."""
    tries: int = 0
    due: float = 0


class Message(BaseModel):
    after: Tracked


class Events:
    def __init__(self, objects: Collection[str], cameras: Collection[str]) -> None:
        self._objects, self._cameras = objects, cameras
        self._waiting: OrderedDict[str, Tracked] = OrderedDict()
        self._changed = threading.Condition()

    def hear(self, payload: bytes) -> None:
        try:
            tracked = Message.model_validate_json(payload).after
        except ValidationError as error:
            log.warning("Passed over a message that is no event. %s", explain(error.errors()))
            return
        is_wanted = tracked.label in self._objects and not tracked.false_positive
        if is_wanted and (not self._cameras or tracked.camera in self._cameras):
            with self._changed:
                self._waiting[tracked.id] = tracked
                if len(self._waiting) > MOST_WAITING:
                    self._waiting.popitem(last=False)
                self._changed.notify()

    def retry(self, tracked: Tracked, seconds: float) -> None:
        """Unless a newer message about it has come."""
        tracked.due = time.monotonic() + seconds
        with self._changed:
            self._waiting.setdefault(tracked.id, tracked)

    def take(self) -> Tracked:
        with self._changed:
            while True:
                first = min(self._waiting.values(), key=lambda each: each.due, default=None)
                if first and first.due <= time.monotonic():
                    return self._waiting.pop(first.id)
                self._changed.wait(first.due - time.monotonic() if first else None)
