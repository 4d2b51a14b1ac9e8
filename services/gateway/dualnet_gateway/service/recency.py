"""The newest change that a caller may have made, and so expects an answer to reflect."""

from dualnet.stores.edits import Edits
from dualnet.stores.hasty import HastyRead
from dualnet.stores.samples import SampleStore


class Recency:
    def __init__(self, store: SampleStore, edits: Edits, gateways: int) -> None:
        self._stored, self._edits, self._is_alone = (
            HastyRead(store.last_event),
            edits,
            gateways == 1,
        )

    async def last_event(self) -> int:
        """It may have gone through another gateway. Predictions go on while Redis is down."""
        stored = None if self._is_alone else await self._stored.read()
        return self._edits.last_event if stored is None else stored
