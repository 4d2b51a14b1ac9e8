"""Wakes jobs when their Redis streams grow, with one blocking read for all projects."""

from typing import Any

from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Scheduler
from dualnet.stores.layout import ProjectRedis

LONGEST_SECONDS = 0.25
"""The read holds up any job that another thread wakes on the update lane."""


class Streams:
    """Only jobs on the update lane may use it."""

    def __init__(self, redis: ProjectRedis, scheduler: Scheduler) -> None:
        self._redis: Any = redis
        self._scheduler, self.job = scheduler, Job(Lane.UPDATE, self._read)
        self._awaited: dict[str, tuple[str, Job]] = {}

    def wake_after(self, key: str, position: object, job: Job) -> None:
        self._awaited[key] = str(position), job
        self.job.wake()

    def _read(self) -> float:
        self._awaited = {key: it for key, it in self._awaited.items() if it[1].scheduler}
        if not (positions := {key: position for key, (position, _) in self._awaited.items()}):
            return UNTIL_WOKEN
        milliseconds = round(1000 * min(LONGEST_SECONDS, self._scheduler.rest(Lane.UPDATE)))
        for key, _ in self._redis.xread(positions, count=1, block=milliseconds or None) or ():
            self._awaited.pop(key.decode())[1].wake()
        return 0
