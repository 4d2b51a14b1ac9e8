"""Jobs that other threads ask of a learner's own, which does them between its steps."""

import collections
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any, TypeVar

from redis import RedisError

from dualnet.errors import DualnetError, UnavailableError

Outcome = TypeVar("Outcome")
Job = Generator[None, None, Outcome]
"""It yields now and then, so that its thread can exchange weights and stop."""


class Jobs:
    def __init__(self) -> None:
        self._waiting: collections.deque[tuple[Job[Any], Future[Any]]] = collections.deque()

    def submit(self, job: Job[Outcome]) -> Future[Outcome]:
        outcome: Future[Outcome] = Future()
        outcome.set_running_or_notify_cancel()
        self._waiting.append((job, outcome))
        return outcome

    def attend(self) -> bool:
        """Work on the oldest for a moment. False means there is none."""
        if not self._waiting:
            return False
        job, outcome = self._waiting[0]
        try:
            next(job)
        except StopIteration as end:
            outcome.set_result(end.value)
        except DualnetError as error:
            outcome.set_exception(error)
        except RedisError as error:
            outcome.set_exception(UnavailableError(f"Redis is out of reach: {error}"))
        if outcome.done():
            self._waiting.popleft()
        return True

    def drop_all(self) -> None:
        while self._waiting:
            _, outcome = self._waiting.popleft()
            outcome.set_exception(UnavailableError("The learner has stopped. Try again."))
