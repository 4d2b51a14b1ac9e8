"""A timer for chores that a loop does now and then."""

import time
from collections.abc import Callable


class Interval:
    def __init__(self, seconds: float, *, at_once: bool = False) -> None:
        self._seconds = seconds
        self.spent = 0.0
        """Seconds that `run` has given to the chore."""
        self._next = time.monotonic() + (0 if at_once else seconds)

    def due(self) -> bool:
        """True once in each interval."""
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._seconds
        return True

    def run(self, chore: Callable[[], object]) -> None:
        """If it is due. The interval starts when it ends, so one that stalls leaves others time."""
        if self.due():
            start = time.monotonic()
            try:
                chore()
            finally:
                self.spent += time.monotonic() - start
                self._next = time.monotonic() + self._seconds
