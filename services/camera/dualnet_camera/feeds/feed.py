"""Hands the newest frames from the thread that reads them to the one that looks."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple, Protocol

from PIL import Image

from dualnet.errors import DualnetError, UnavailableError
from dualnet.images import PixelRange

FRAMES_A_LOOK = 5
REPEAT_SECONDS = 0.5
"""A frame that no other has followed for so long counts again."""


class OutageError(UnavailableError):
    def __init__(self, trouble: str, since: float) -> None:
        super().__init__(trouble)
        self.since = since


def cause_of(error: Exception) -> str:
    """Another library's text may hold an address with its password."""
    is_ours = isinstance(error, DualnetError)
    return str(error) if is_ours else f"Something unforeseen went wrong ({type(error).__name__})."


class Frame(Protocol):
    @property
    def at(self) -> float: ...

    def image(self, pixel_range: PixelRange | None = None) -> Image.Image: ...


class Repeat(NamedTuple):
    at: float
    frame: Frame

    def image(self, pixel_range: PixelRange | None = None) -> Image.Image:
        return self.frame.image(pixel_range)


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

    silent_seconds = math.inf
    """After this long without a frame that is due, the camera counts as offline."""
    silence = "The camera sends no picture."
    lasts: float = 0
    """For how long a frame stands for the picture, if no other follows it."""

    def __init__(self, every: float) -> None:
        self.last_heard = time.monotonic()
        self._recent, self._changed = Recent(every), threading.Condition()
        self._trouble: str | None = None
        self._due: float | None = None
        self.standing: Frame | None = None
        """The newest frame, unless the camera is known to have moved on."""

    def run(self) -> None:
        raise NotImplementedError

    def take(self, due: float) -> list[Frame]:
        """Wait for a frame of that time or later, or raise the reason why none will come."""
        with self._changed:
            self._due = due
            self._changed.notify_all()
            deadline = max(due, time.monotonic()) + self.silent_seconds
            try:
                while not self._is_met():
                    self._wait(due, deadline)
            finally:
                self._due = None
            return self._recent.take()

    def _wait(self, due: float, deadline: float) -> None:
        now, frame = time.monotonic(), self.standing if self.lasts else None
        if self._trouble:
            raise OutageError(self._trouble, min(max(self.last_heard, due), now))
        if now > (frame.at + self.lasts if frame else deadline):
            raise OutageError(self.silence, self.last_heard)
        if frame and now >= max(due, frame.at + REPEAT_SECONDS):
            self._recent.add(Repeat(now, frame))
        else:
            self._changed.wait(min(due - now, REPEAT_SECONDS) if due > now else REPEAT_SECONDS / 5)

    def put(self, frame: Frame) -> None:
        with self._changed:
            self._trouble, self.last_heard, self.standing = None, frame.at, frame
            self._recent.add(frame)
            if self._is_met():
                self._changed.notify_all()

    def fail(self, trouble: str) -> None:
        with self._changed:
            self._trouble, self.standing = trouble, None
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
