"""Lets requests wait for what another thread changes, without polling."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future


class Signal:
    def __init__(self) -> None:
        self._next, self._lock = _uncancellable(), threading.Lock()

    def notify(self) -> None:
        with self._lock:
            last, self._next = self._next, _uncancellable()
        last.set_result(None)

    async def wait_for(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """False means that the time ran out."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (coming := self._next) and not condition():
                    await asyncio.wrap_future(coming)
                return True
        return False


def _uncancellable() -> Future[None]:
    future = Future[None]()
    future.set_running_or_notify_cancel()
    return future
