"""A learner's recent losses and rates, for the console's charts."""

import time
from collections import deque

from dualnet.schemas import Moment

SECONDS_APART = 10
MOMENTS = 720


class ProgressLog:
    def __init__(self, steps: int) -> None:
        self._moments: deque[Moment] = deque(maxlen=MOMENTS)
        self._time, self._steps = time.time(), steps

    def note(self, steps: int, loss: float | None) -> None:
        now = time.time()
        if (seconds := now - self._time) >= SECONDS_APART:
            rate = (steps - self._steps) / seconds
            self._moments.append(Moment(time=now, steps=steps, loss=loss, rate=rate))
            self._time, self._steps = now, steps

    def follow(self, earlier: "ProgressLog | None") -> None:
        """Go on from the log of the project's last turn, unless learning has started afresh."""
        if earlier and earlier._steps <= self._steps:
            self._moments = earlier._moments

    def moments(self) -> list[Moment]:
        """Safe to call from any thread."""
        return list(self._moments)
