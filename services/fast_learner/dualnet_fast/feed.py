"""Brings the store's events to the index, and lets an answer wait for those that it should know."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from operator import call

from dualnet.runtime.hardware import PixelLoader
from dualnet.serving.answering import LABEL_WAIT_SECONDS, POLL_SECONDS, is_about_to_reflect
from dualnet.serving.commons import Commons
from dualnet.stores.samples import SampleStore
from dualnet_fast.index.index import LabelIndex

EVENT_BATCH = 128
"""The read-out is solved once for them all."""
FIRST_BATCH = 8
"""A blank model has nothing to say, so its first labels are not held up by the rest."""
BUSY_EVENTS = 32
FOLLOW_SECONDS = 0.5
STALL_SECONDS = 0.5

log = logging.getLogger(__name__)


class Feed:
    def __init__(
        self, store: SampleStore, load: PixelLoader, index: LabelIndex, commons: Commons
    ) -> None:
        self._store, self._load, self._index, self._commons = store, load, index, commons
        self._is_asking = False
        self._doubted_at: float | None = None

    def turn(self) -> float:
        known, heard = self._index.current().labels.classes(), self._index.current().event
        with self._asking():
            count = EVENT_BATCH if known else FIRST_BATCH
            news, event = self._store.follow(heard, count, FOLLOW_SECONDS)
        if event > heard:
            is_bulk = len(news.samples) > FIRST_BATCH
            executor = self._commons.for_large if is_bulk else self._commons.executor
            run = self._commons.in_bulk if is_bulk else call
            self._index.hear(news, event, executor, self._asking()(self._load), run)
            for label in {sample.label for sample in news.samples} - known.keys():
                log.info("New class %r", label)
        return 0

    def is_busy(self) -> bool:
        return self._store.last_event() - self._index.current().event > BUSY_EVENTS

    async def reflect(self, event: int) -> None:
        """Wait a moment for the model to reflect the event, if it is about to."""
        deadline = time.monotonic() + LABEL_WAIT_SECONDS
        while self._is_worth_waiting_for(event) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)

    def _is_worth_waiting_for(self, event: int) -> bool:
        now = self._index.published
        if not is_about_to_reflect(now.current, event, bool(now.untaught)):
            return False
        return event <= now.current.event or not self._is_stalled()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        """Around each call to the store. One that fails still counts as unanswered."""
        self._is_asking = True
        yield
        self._is_asking, self._doubted_at = False, None

    def _is_stalled(self) -> bool:
        """Ask only while the store has news, as a call may otherwise be waiting for some."""
        if not self._is_asking:
            return False
        self._doubted_at = since = self._doubted_at or time.monotonic()
        return time.monotonic() - since > STALL_SECONDS
