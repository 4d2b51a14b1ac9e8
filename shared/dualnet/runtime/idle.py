"""A learner's training loop, which takes only idle time, so nobody may wait for it for long."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from dualnet.runtime.runner import Loop

PAUSE_SECONDS = 0.05
STARVED_SECONDS = 20
STARVED_SHARE = 0.05
"""Of a core, for a thread that is ready to run."""


class _Reading(NamedTuple):
    time: float
    is_ready: bool
    """To run, whether or not it has a core."""
    cpu_seconds: float


class IdleWork:
    def __init__(
        self, turn: Callable[[], float], prepare: Callable[[], object] = lambda: None
    ) -> None:
        self._work, self._prepare = turn, prepare
        self._working = threading.Lock()
        self._askers: set[int] = set()
        self._thread: int | None = None
        self._readings: deque[_Reading] = deque()

    @property
    def loop(self) -> Loop:
        return Loop(self._turn, yields=True, prepare=self._start)

    @contextlib.contextmanager
    def paused(self, patience: float) -> Iterator[bool]:
        """Hold it between two turns. False means that its turn did not end in time."""
        self._askers.add(threading.get_ident())
        is_paused = self._working.acquire(timeout=patience)
        try:
            yield is_paused
        finally:
            self._askers.remove(threading.get_ident())
            if is_paused:
                self._working.release()

    def is_starved(self) -> bool:
        """Whether it has long wanted a core and had next to none. Ask often, and one at a time."""
        try:
            now = _read(self._thread)
        except OSError:  # It is not running, or this is not Linux, where alone it gives way.
            return False
        readings = self._readings
        readings.append(now)
        while len(readings) > 1 and now.time - readings[1].time >= STARVED_SECONDS:
            readings.popleft()
        seconds, used = now.time - readings[0].time, now.cpu_seconds - readings[0].cpu_seconds
        is_wanting = 2 * sum(each.is_ready for each in readings) > len(readings)
        return seconds >= STARVED_SECONDS and is_wanting and used < STARVED_SHARE * seconds

    def _start(self) -> None:
        self._thread = threading.get_native_id()
        self._prepare()

    def _turn(self) -> float:
        if self._askers:  # Or it could take the lock back before they wake.
            return PAUSE_SECONDS
        with self._working:
            return self._work()


def _read(thread: int | None) -> _Reading:
    state, *fields = Path(f"/proc/self/task/{thread}/stat").read_bytes().rpartition(b")")[2].split()
    ticks = int(fields[10]) + int(fields[11])  # In user mode, and in the kernel.
    return _Reading(time.monotonic(), state == b"R", ticks / os.sysconf("SC_CLK_TCK"))
