"""The newest change that a caller may have made, and so expects an answer to reflect."""

from dualnet.stores.edits import Edits
from dualnet.stores.hasty import HastyRead
from dualnet.stores.samples import SampleStore


class Recency:
    def __init__(self, store: SampleStore, edits: Edits, gateways: int) -> None:
        self._stored, self._edits = HastyRead(store.last_event), edits
        self._is_alone = gateways == 1
        self._read: int | None = None

    async def last_event(self) -> int:
        """It may have gone through another gateway, or through this one before a restart.

        Predictions go on while Redis is down.
        """
        if self._read is None or not self._is_alone:
            stored = await self._stored.read()
            self._read = self._read if stored is None else stored
        return max(self._read or 0, self._edits.last_event)
