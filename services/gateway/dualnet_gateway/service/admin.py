"""Choosing what is served and what learns, and taking copies."""

import itertools
from collections.abc import Iterator

from anyio import to_thread

from dualnet.files import backup
from dualnet.schemas import SlowStatus, Versions
from dualnet.settings import Settings
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.samples import SampleStore
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.recency import Recency


class Admin:
    def __init__(
        self, learners: Learners, recency: Recency, durable: ProjectRedis, settings: Settings
    ) -> None:
        self._learners, self._recency, self._settings = learners, recency, settings
        self._durable, self._store = durable, SampleStore(durable)

    async def pin(self, version: str | None) -> Versions:
        """None releases the pin."""
        return await self._learners.versions("pin", version, await self._recency.last_event())

    async def pause_slow_learner(self, paused: bool) -> SlowStatus:
        await to_thread.run_sync(self._store.pause_slow_learner, paused)
        if paused:
            await self._learners.await_pause()
        return (await to_thread.run_sync(self._store.status)).slow

    async def backup(self) -> Iterator[bytes]:
        checkpoints = await self._learners.checkpoint("fast", "slow")
        return await _begun(backup.write(self._settings, self._durable, checkpoints))

    async def model(self) -> Iterator[bytes]:
        checkpoints = await self._learners.checkpoint("fast")
        return await _begun(backup.write_model(self._settings, checkpoints))


async def _begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Until the first chunk is sent, a failure can still be reported."""
    return itertools.chain([await to_thread.run_sync(next, chunks)], chunks)
