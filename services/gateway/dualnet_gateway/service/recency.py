"""The newest change that a caller may have made, and so expects an answer to reflect."""

import asyncio
import contextlib
import threading
import time

from anyio import to_thread
from redis import RedisError

from dualnet.schemas import Pending
from dualnet.stores.samples import SampleStore
from dualnet.stores.timed_read import TimedRead

WAIT_SECONDS, POLL_SECONDS = 2, 0.02


class Recency:
    def __init__(self, store: SampleStore, gateways: int) -> None:
        self._store, self._stored = store, TimedRead(store.last_event)
        self._is_alone, self._has_read = gateways == 1, False
        self._last, self._noting = 0, threading.Lock()

    def note(self, event: int) -> None:
        """Any thread may tell of an event that the store has reached."""
        with self._noting:
            self._last = max(self._last, event)

    async def last_event(self) -> int:
        """It may have gone through another gateway, or through this one before a restart."""
        if not (self._has_read and self._is_alone):
            await self.read_again()
        return self._last

    async def read_again(self) -> None:
        """Predictions go on while Redis is down, so then this does nothing."""
        before = self._last
        if (stored := await self._stored.read()) is None:
            return
        with self._noting:
            self._last = stored if self._last == before else max(self._last, stored)
        self._has_read = True
        if stored < before:
            with contextlib.suppress(RedisError):
                await to_thread.run_sync(self._store.note_loss)

    async def pending(self, through: int | None) -> Pending:
        """Wait a moment for predictions to reflect the changes up to one, or all so far."""
        await self.read_again()
        through = self._last if through is None else min(through, self._last)
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            served = await to_thread.run_sync(self._store.served)
            lag = served.lag + (served.inspection.waiting if served.inspection else 0)
            pending = 0 if served.pinned else max(0, through - served.event + lag)
            if not pending or time.monotonic() > deadline:
                return Pending(through=through, pending=pending)
            await asyncio.sleep(POLL_SECONDS)
