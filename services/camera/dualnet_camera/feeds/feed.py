"""Hands the newest frames from the thread that reads them to the one that looks."""

import threading
import time
from collections import deque
from typing import Protocol

from PIL import Image

from dualnet.errors import UnavailableError
from dualnet.images import PixelRange

FRAMES_A_LOOK = 5


class Frame(Protocol):
    @property
    def at(self) -> float: ...

    def image(self, pixel_range: PixelRange | None = None) -> Image.Image: ...


class Recent:
    """The newest frame, and a few since the last look, which tell when a change began."""

    def __init__(self, every: float) -> None:
        self._gap = every / FRAMES_A_LOOK
        self._spaced: deque[Frame] = deque(maxlen=FRAMES_A_LOOK)
        self.newest: Frame | None = None

    def add(self, frame: Frame) -> None:
        last = self.newest
        if last and (not self._spaced or last.at - self._spaced[-1].at >= self._gap):
            self._spaced.append(last)
        self.newest = frame

    def take(self) -> list[Frame]:
        """Oldest first."""
        frames = [*self._spaced, self.newest] if self.newest else []
        self._spaced.clear()
        self.newest = None
        return frames


class Feed:
    """A subclass's `run` calls `put` and `fail` for ever. Times are `time.monotonic`'s."""

    silent_seconds: float | None = None
    """After this long without a frame that is due, the camera counts as offline."""

    def __init__(self, every: float) -> None:
        self.last_heard = time.monotonic()
        self._recent, self._changed = Recent(every), threading.Condition()
        self._trouble: str | None = None
        self._due: float | None = None

    def run(self) -> None:
        raise NotImplementedError

    def take(self, due: float) -> list[Frame]:
        """Wait for a frame of that time or later, or raise the reason why none will come."""
        with self._changed:
            self._due = due
            self._changed.notify_all()
            patience = self.silent_seconds and self.silent_seconds + max(0, due - time.monotonic())
            has_come = self._changed.wait_for(lambda: self._trouble or self._is_met(), patience)
            self._due = None
            if self._trouble or not has_come:
                raise UnavailableError(self._trouble or "The camera sends no picture.")
            return self._recent.take()

    def put(self, frame: Frame) -> None:
        with self._changed:
            self._trouble, self.last_heard = None, frame.at
            self._recent.add(frame)
            if self._is_met():
                self._changed.notify_all()

    def fail(self, trouble: str) -> None:
        with self._changed:
            self._trouble = trouble
            self._recent.take()
            self._changed.notify_all()

    def wait_until_wanted(self) -> None:
        """For a camera that has to be asked for each frame."""
        with self._changed:
            self._changed.wait_for(lambda: self._due is not None and not self._is_met())
            due = self._due or 0
        time.sleep(max(0, due - time.monotonic()))

    def _is_met(self) -> bool:
        newest = self._recent.newest
        return newest is not None and self._due is not None and newest.at >= self._due
