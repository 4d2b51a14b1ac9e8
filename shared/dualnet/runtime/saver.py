"""Has a learner checkpoint now and then, and on request."""

import logging
from collections.abc import Callable
from pathlib import Path

from dualnet.errors import UnavailableError
from dualnet.runtime.interval import Interval
from dualnet.runtime.jobs import Job

log = logging.getLogger(__name__)


class Saver:
    def __init__(self, checkpoint: Callable[[bool], Path | None], seconds: float) -> None:
        """`checkpoint` is told whether to write one even if nothing has changed."""
        self._checkpoint, self._timer = checkpoint, Interval(seconds)

    def anew(self) -> Job[Path | None]:
        """A new checkpoint, as an old one may be damaged. None means no work so far."""
        yield
        return self._checkpoint(True)

    def attend(self) -> None:
        """A full disk stops no learner: the events since its last checkpoint are kept."""
        if self._timer.due():
            try:
                self._checkpoint(False)
            except UnavailableError as error:
                log.warning("%s", error)
