"""Has a learner checkpoint on its own thread, between steps: now and then, and on request."""

import logging
import queue
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from dualnet.errors import UnavailableError
from dualnet.every import Every

log = logging.getLogger(__name__)


class Saver:
    def __init__(self, checkpoint: Callable[[bool], Path | None], seconds: float) -> None:
        """`checkpoint` is told whether to write one even if nothing has changed."""
        self._checkpoint, self._timer = checkpoint, Every(seconds)
        self._requests: queue.SimpleQueue[Future[Path | None]] = queue.SimpleQueue()

    def request(self) -> Future[Path | None]:
        """For a new checkpoint, as an old one may be damaged. None means no work so far."""
        request: Future[Path | None] = Future()
        request.set_running_or_notify_cancel()
        self._requests.put(request)
        return request

    def attend(self) -> None:
        """A full disk stops no learner: the events since its last checkpoint are kept."""
        request = None if self._requests.empty() else self._requests.get()
        if request or self._timer.due():
            outcome = request or Future()
            try:
                outcome.set_result(self._checkpoint(request is not None))
            except UnavailableError as error:
                log.warning("%s", error)
                outcome.set_exception(error)
