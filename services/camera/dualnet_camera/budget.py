"""Chooses the frames that are worth storing."""

from collections import deque
from datetime import datetime
from typing import Any, NamedTuple

from dualnet.images.frames import VARIED, Thumbnail
from dualnet.schemas import Prediction
from dualnet.schemas.cameras import Reason

REMEMBERED = 200
SURE = 0.8
NEW = 2.5 * VARIED
"""The distance from which a frame is stored even though the model is sure of it."""


class Look(NamedTuple):
    """A region's picture, and the answer that it got."""

    image: bytes
    thumbnail: Thumbnail
    answer: Prediction
    time: datetime

    @property
    def is_doubtful(self) -> bool:
        if defect := self.answer.defect:
            return defect.verdict != "pass"
        return self.answer.unknown or self.answer.confidence < SURE


class Budget:
    """It saves up for half an hour at most, and keeps half of that for changes of state."""

    def __init__(self, frames_an_hour: int) -> None:
        self._rate = frames_an_hour / 3600
        self._most = self._left = max(frames_an_hour / 2, min(frames_an_hour, 2))
        self._at: float | None = None
        self._stored: deque[Any] = deque(maxlen=REMEMBERED)
        self._last: Look | None = None

    def spend(self, look: Look, at: float, is_change: bool) -> Reason | None:
        """Why to store it, or None."""
        earned = 0 if self._at is None else (at - self._at) * self._rate
        self._at, self._left = at, min(self._most, self._left + earned)
        if look is self._last:
            return "change" if is_change else None
        if self._left < 1 + (0 if is_change else self._most // 2):
            return None
        distance = look.thumbnail.distance(self._stored)
        reason: Reason
        if is_change:
            reason = "change"
        elif look.is_doubtful and distance > VARIED:
            reason = "doubtful"
        elif distance > NEW:
            reason = "new"
        else:
            return None
        self._left, self._last = self._left - 1, look
        self._stored.append(look.thumbnail.coarse)
        return reason
