"""A read that a prediction waits for, and so cannot afford Redis's timeouts."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from redis import RedisError

PATIENCE = 0.25
THREADS = 8

Value = TypeVar("Value")

_threads = ThreadPoolExecutor(THREADS)
"""For all projects. They start as they are needed."""


class TimedRead(Generic[Value]):
    def __init__(self, read: Callable[[], Value]) -> None:
        self._read = read
        self._overdue: Future[Value] | None = None

    async def read(self) -> Value | None:
        """None if Redis is slow to answer, and then at once for as long as it has not answered."""
        if self._overdue and not self._overdue.done():
            return None
        asked = _threads.submit(self._read)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(asked), PATIENCE)
        except (RedisError, TimeoutError):
            if not asked.done():  # One that never got a thread has been cancelled.
                self._overdue = asked
            return None
