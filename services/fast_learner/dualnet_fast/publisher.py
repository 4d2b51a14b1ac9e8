"""Writes the model that answers to the log that replicas follow, and hears their answers."""

import contextlib
import logging
import time

from redis import RedisError, TimeoutError

from dualnet.engine.registry import COMPLAINT_SECONDS
from dualnet.files import state_file
from dualnet.runtime.interval import Interval
from dualnet.schemas import Prediction
from dualnet.serving import changes
from dualnet.serving.model import ServedModel
from dualnet.stores.model_log import LEASE_SECONDS, Head, LogWriter
from dualnet_fast.classifier import Classifier
from dualnet_fast.index.published import Published

FROZEN_SECONDS = 10
"""Each try at a Redis that does not answer holds up labels, so such tries are this far apart."""

log = logging.getLogger(__name__)


class Publisher:
    def __init__(
        self, classifier: Classifier, writer: LogWriter, epoch: int, last_event: int
    ) -> None:
        index, self._lag = classifier.index, classifier.lag
        self._index, self._log, self._epoch, self._last_event = index, writer, epoch, last_event
        self._resumed_from: Published | None = index.published
        self._next_try_at = 0.0
        self._complaining = Interval(COMPLAINT_SECONDS, at_once=True)
        self._leased_until = time.monotonic() + LEASE_SECONDS  # Its predecessor's may still run.
        self._sent: tuple[ServedModel, dict[str, int]] | None = None
        self._room = 0
        """Changes may take as many bytes as the whole model did, which bounds the log."""

    def flush(self) -> None:
        """Call this before telling anybody of a change, so that no replica then denies it.

        If the change cannot be written, this waits until the replicas no longer trust the log.
        """
        if time.monotonic() < self._next_try_at or not self._exchange():
            time.sleep(max(0, self._leased_until - time.monotonic()))

    def withdraw(self) -> None:
        with contextlib.suppress(RedisError):
            self._log.clear()

    def _exchange(self) -> bool:
        try:
            began = time.monotonic()
            self._publish(self._index.published)
            if time.monotonic() - began < LEASE_SECONDS:  # Or later changes have been told of.
                self._leased_until = time.monotonic() + LEASE_SECONDS
                self._log.vouch()
            for data in self._log.take_answers():
                for prediction, *seen in state_file.from_bytes(data)["answers"]:
                    self._index.monitor.drift.see(Prediction(**prediction), *seen)
        except RedisError as error:
            self._next_try_at = time.monotonic() + FROZEN_SECONDS * isinstance(error, TimeoutError)
            if self._complaining.due():
                log.warning("Replicas cannot follow the served model, as Redis failed: %s", error)
            return False
        return True

    def _publish(self, now: Published) -> None:
        model, head = now.answering, self._log.head()
        standing = {"pinned": bool(now.pinned), "lag": self._lag()}
        if not head or head.position != self._log.position:
            self._sent = None
        if self._sent == (model, standing) or (head and self._is_catching_up(now, head)):
            return
        change = changes.between(self._sent[0], model) if self._sent and self._room > 0 else None
        update = {"model": change or model.state(), "epoch": self._epoch, **standing}
        data = state_file.to_bytes(update)
        self._sent = self._resumed_from = None  # After a failure, nobody knows what the log has.
        self._log.append(data, change is None, self._epoch, now.current.event)
        self._sent = model, standing
        self._room = self._room - len(data) if change else len(data)

    def _is_catching_up(self, now: Published, head: Head) -> bool:
        """After a crash, the replicas know labels that the checkpoint lacks. An order ends this."""
        first = self._resumed_from
        if not first or (first.pinned, first.current.encoder) != (now.pinned, now.current.encoder):
            return False
        return head.epoch == self._epoch and now.current.event < min(head.event, self._last_event)
