"""Choosing what is served and what learns, and taking copies."""

import contextlib
from pathlib import Path

from anyio import to_thread
from redis import RedisError

from dualnet.errors import UnavailableError
from dualnet.files import backup
from dualnet.files.backup import Chunks
from dualnet.schemas import SlowStatus, Versions
from dualnet.settings import Settings
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.samples import SampleStore
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.recency import Recency


class Admin:
    def __init__(
        self,
        learners: Learners,
        recency: Recency,
        durable: ProjectRedis,
        images: ImageStore,
        settings: Settings,
    ) -> None:
        self._learners, self._recency, self._settings = learners, recency, settings
        self._durable, self._store = durable, SampleStore(durable)
        self._images = images

    async def pin(self, version: str | None) -> Versions:
        """None releases the pin."""
        return await self._learners.versions("pin", version, await self._recency.last_event())

    async def pause_slow_learner(self, paused: bool) -> SlowStatus:
        await to_thread.run_sync(self._store.pause_slow_learner, paused)
        if paused:
            await self._learners.await_pause()
        return (await to_thread.run_sync(self._store.status)).slow

    async def reset(self) -> Versions:
        versions = await self._learners.versions("reset")
        await self._recency.read_again()  # The new model has had every label repeated.
        return versions

    async def backup(self) -> Chunks:
        return self._backup(await self._learners.checkpoint("fast", "slow"))

    async def model(self, revision: str | None) -> Chunks:
        if revision:
            return backup.write_pin(self._settings, revision)
        return backup.write_model(self._settings, await self._learners.checkpoint("fast"))

    def _backup(self, checkpoints: list[Path]) -> Chunks:
        try:
            yield from backup.write(self._settings, self._durable, checkpoints)
        finally:
            with contextlib.suppress(RedisError, UnavailableError):  # The next sweep does it, then.
                self._images.collect()
