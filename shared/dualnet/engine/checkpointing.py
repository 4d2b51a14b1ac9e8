"""Has a learner checkpoint now and then."""

import logging
from collections.abc import Callable

from dualnet.engine.scheduler import Job, Lane, Scheduler, Steps
from dualnet.errors import UnavailableError

REQUEST_PATIENCE, STOP_PATIENCE = 15, 45
"""Seconds that a backup, and the last checkpoint, wait for a step of training to end."""

log = logging.getLogger(__name__)


def checkpointing(
    scheduler: Scheduler, training: Job, save: Callable[[bool], object], seconds: float
) -> Job:
    """`save` is told whether training is paused. It is not, if a step outlasts the interval."""

    def work() -> Steps[float]:
        yield seconds
        try:
            yield from scheduler.while_paused(training, seconds, save)
        except UnavailableError as error:  # The events since the last checkpoint are kept.
            log.warning("%s", error)
        return 0

    return Job(Lane.JOBS, work)
