"""The newest change that a caller may have made, and so expects an answer to reflect."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

from redis import RedisError

from dualnet.stores.edits import Edits
from dualnet.stores.samples import SampleStore

PATIENCE = 0.25
THREADS = 8


class Recency:
    def __init__(self, store: SampleStore, edits: Edits, gateways: int) -> None:
        self._store, self._edits, self._is_alone = store, edits, gateways == 1
        self._threads = ThreadPoolExecutor(THREADS)
        self._overdue: Future[int] | None = None

    async def last_event(self) -> int:
        """It may have gone through another gateway. Predictions go on while Redis is down."""
        if self._is_alone or (self._overdue and not self._overdue.done()):
            return self._edits.last_event
        asked = self._threads.submit(self._store.last_event)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(asked), PATIENCE)
        except (RedisError, TimeoutError):
            self._overdue = asked
            return self._edits.last_event
