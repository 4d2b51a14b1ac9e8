"""Says which answers the audits vouch for. The fast learner works the limits out."""

import time
from collections.abc import Sequence

from dualnet.schemas import Acceptance, Prediction
from dualnet.schemas.messages import Query
from dualnet.stores.samples import SampleStore
from dualnet.stores.timed_read import TimedRead

STALE_SECONDS = 60
"""If the store has not answered for so long, the limits may have narrowed, and none holds."""


class Accepting:
    def __init__(self, store: SampleStore) -> None:
        self._read = TimedRead(store.acceptance)
        self._last, self._read_at = Acceptance(), 0.0

    async def judge(self, predictions: Sequence[Prediction], query: Query) -> None:
        if query.target_error is None:
            return
        if now := await self._read.read():
            self._last, self._read_at = now, time.monotonic()
        limit = self._last.limit(query.target_error, query.careful)
        # Audits are of the served model.
        holds = time.monotonic() - self._read_at < STALE_SECONDS and not query.version
        least = limit.sureness if limit and holds else None
        for each in predictions:
            each.accepted = least is not None and each.sureness >= least
