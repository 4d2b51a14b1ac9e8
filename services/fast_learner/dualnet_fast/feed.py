"""Brings the store's events to the index, and lets an answer wait for those that it should know."""

import logging
from operator import lt

from dualnet.engine.answering import Patience
from dualnet.engine.registry import Reload
from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.engine.signal import Signal
from dualnet.engine.streams import Streams
from dualnet.stores.samples import SampleStore
from dualnet.tags import tags_in
from dualnet_fast.classifier import Classifier
from dualnet_fast.index.published import Published

EVENT_BATCH = 128
"""The read-out is solved once for them all."""
FIRST_BATCH = 8
"""A blank model has nothing to say, so its first labels are not held up by the rest."""
BUSY_EVENTS = 32
CHECK_SECONDS = 0.5
"""Lost writes wake nobody, so the store is checked this often."""

log = logging.getLogger(__name__)


class Feed:
    def __init__(self, store: SampleStore, classifier: Classifier, streams: Streams) -> None:
        self._store, self._streams = store, streams
        self._classifier, self._index = classifier, classifier.index
        self._index.listeners.append((moved := Signal()).notify)
        self._patience, self._began_at = Patience(moved), store.position()
        self._seen = self._began_at
        self.job = Job(Lane.UPDATE, self._follow)

    def apply_next(self) -> Steps[bool]:
        """False means that there were no new events."""
        now = self._index.published
        known, applied = now.current.labels.classes(), now.current.event
        changes, event = self._store.follow(applied, EVENT_BATCH if known else FIRST_BATCH)
        self._notice_loss(now)
        if event > applied:
            yield from self._index.prepare(changes)
            self._index.apply(changes, event)
            if new := {sample.label for sample in changes.samples} - known.keys():
                old = {each for label in known for each in tags_in(label)}
                for name in {each for label in new for each in tags_in(label)} - old:
                    log.info("New class %r", name)
        return event > applied

    def is_busy(self) -> bool:
        return self._store.last_event() - self._index.current().event > BUSY_EVENTS

    async def reflect(self, event: int) -> int:
        """Wait a moment for the model to reflect the event. Returns the changes that it lacks."""
        # A gateway does not know of the events that a new model has made for itself.
        target = max(event, self._began_at.event)
        await self._patience.wait(self._position, target)
        return max(0, target - self._position())

    def _follow(self) -> Steps[float]:
        if (yield from self.apply_next()):
            return 0
        self._streams.wake_after(self._store.events, self._index.current().event, self.job)
        return CHECK_SECONDS

    def _position(self) -> int:
        return self._index.current().event - self._classifier.lag()

    def _notice_loss(self, now: Published) -> None:
        """Redis gives lost events' numbers again, so following on would skip the new ones."""
        before, self._seen = self._seen, self._store.position()
        has_gone_back = any(map(lt, self._seen[1:], before[1:]))
        is_other = self._seen.store_id != before.store_id
        if has_gone_back or is_other or self._store.has_lost(now.current.event, now.stamp):
            self._seen = before  # If the next call fails, this is noticed again.
            self._store.note_loss()
            raise Reload("Redis has lost writes, so the model is made to agree with it again")
