"""Notices when a thread has long wanted a core, and has had next to none."""

import os
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

MEASURE_SECONDS = 0.5
STARVED_SECONDS = 20
STARVED_SHARE = 0.05
"""Of a core, for a thread that is ready to run."""


class _Reading(NamedTuple):
    time: float
    is_ready: bool
    """To run, whether or not it has a core."""
    cpu_seconds: float


class Starvation:
    def __init__(self, thread: int | None) -> None:
        self._thread, self._readings = thread, deque[_Reading]()
        self.is_starved = False

    def measure(self) -> float:
        """Returns the seconds until the next call."""
        try:
            now = _read(self._thread)
        except OSError:  # This is not Linux, where alone a thread gives way.
            return MEASURE_SECONDS
        readings = self._readings
        readings.append(now)
        while len(readings) > 1 and now.time - readings[1].time >= STARVED_SECONDS:
            readings.popleft()
        seconds, used = now.time - readings[0].time, now.cpu_seconds - readings[0].cpu_seconds
        is_wanting = 2 * sum(each.is_ready for each in readings) > len(readings)
        self.is_starved = (
            seconds >= STARVED_SECONDS and is_wanting and used < STARVED_SHARE * seconds
        )
        return MEASURE_SECONDS


def _read(thread: int | None) -> _Reading:
    state, *fields = Path(f"/proc/self/task/{thread}/stat").read_bytes().rpartition(b")")[2].split()
    ticks = int(fields[10]) + int(fields[11])  # In user mode, and in the kernel.
    return _Reading(time.monotonic(), state == b"R", ticks / os.sysconf("SC_CLK_TCK"))
