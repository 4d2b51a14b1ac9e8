"""Has a learner checkpoint now and then, on a thread of ordinary priority."""

import logging
import time
from collections.abc import Callable

from dualnet.errors import UnavailableError
from dualnet.runtime.idle import IdleWork

POLL_SECONDS = 0.5
REQUEST_PATIENCE = 15
STOP_PATIENCE = 45
"""Seconds that a backup, and the last checkpoint, wait for a step to end."""

log = logging.getLogger(__name__)


class Saver:
    def __init__(self, training: IdleWork, save: Callable[[bool], object], seconds: float) -> None:
        """`save` is told whether training is paused. It is not, if a step outlasts the interval."""
        self._training, self._save, self._seconds = training, save, seconds
        self._due_at = time.monotonic() + seconds

    def turn(self) -> float:
        """A full disk stops no learner: the events since its last checkpoint are kept."""
        if (overdue := time.monotonic() - self._due_at) < 0:
            return min(-overdue, POLL_SECONDS)
        with self._training.paused(POLL_SECONDS) as is_paused:
            if is_paused or overdue >= self._seconds:
                try:
                    self._save(is_paused)
                except UnavailableError as error:
                    log.warning("%s", error)
                self._due_at = time.monotonic() + self._seconds * is_paused
        return 0
