"""Waits for the service to settle, and never in silence."""

import re
import time
from collections.abc import Callable

from dualnet.errors import UnavailableError
from dualnet.schemas import Status

POLL_SECONDS = 0.1
START_PATIENCE = 10
"""Seconds for which a learner may fail to start before waiting for it is given up."""


def wait_until_settled(
    ask: Callable[[], Status], advance: Callable[[int], object], warn: Callable[[str], object]
) -> None:
    status, warned, failing_since = ask(), set[str](), time.monotonic()
    while status.stream.pending or not status.settled:
        for warning in status.warnings:
            if (kind := re.sub(r"\d+", "", warning)) not in warned:  # Counts in it may change.
                warned.add(kind)
                warn(warning)
        if not (error := status.fast.start_error):
            failing_since = time.monotonic()
        elif time.monotonic() - failing_since > START_PATIENCE:
            raise UnavailableError(f"The fast learner cannot start. {error}")
        time.sleep(POLL_SECONDS)
        before, status = status, ask()
        advance(before.stream.pending - status.stream.pending)
