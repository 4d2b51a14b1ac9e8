"""The fast learner's Ray actor."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from redis import RedisError

from dualnet.errors import UnavailableError
from dualnet.project import folder_of
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.workers import Workers
from dualnet.schemas import (
    Embeddings,
    Groups,
    Inspection,
    Moment,
    Neighbours,
    Prediction,
    Quality,
    Review,
    Suspect,
    Versions,
)
from dualnet.schemas.messages import Picture, Query
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.samples import SampleStore
from dualnet_fast.steward import Steward

if TYPE_CHECKING:
    from dualnet.engine.engine import Engine
    from dualnet_fast.worker import FastWorker

POLL_SECONDS = 0.1


class FastLearnerActor:
    """Whatever may take long runs on a thread, so that it holds up no prediction."""

    def __init__(self, settings: LearnerSettings) -> None:
        self._settings, self._building = settings, threading.Lock()
        """A model takes several times its room while it is built, so one is at a time."""
        self._workers = Workers(settings, self._build, self._lock)
        self._steward = Steward(settings, self._workers)
        self._workers.open("", is_awaited=False)
        self._workers.tend(self._steward.tend)

    def __repr__(self) -> str:
        return "Fast learner"

    async def predict(self, project: str, images: list[Picture], query: Query) -> list[Prediction]:
        return await (await self._workers.of(project)).predictions.predict(images, query)

    async def embed(self, project: str, images: list[Picture]) -> Embeddings:
        return await (await self._workers.of(project)).predictions.embed(images)

    async def review(self, project: str, limit: int, wait: float, after: int) -> Review:
        return await asyncio.to_thread((await self._reflecting(project, after)).review, limit, wait)

    async def groups(self, project: str, limit: int, wait: float) -> Groups:
        return await asyncio.to_thread((await self._workers.of(project)).sorter.groups, limit, wait)

    async def confident(
        self, project: str, limit: int, wait: float, least: float, after: int
    ) -> Groups:
        sorter = (await self._reflecting(project, after)).sorter
        return await asyncio.to_thread(sorter.confident, limit, wait, least)

    async def similar(
        self, project: str, id: str, limit: int, wait: float, unlabeled: bool, after: int
    ) -> Neighbours:
        sorter = (await self._reflecting(project, after)).sorter
        return await asyncio.to_thread(sorter.similar, id, limit, wait, unlabeled)

    async def suspects(self, project: str, after: int) -> list[Suspect]:
        return await asyncio.to_thread((await self._reflecting(project, after)).suspects)

    async def quality(self, project: str, task: str | None = None) -> Quality:
        return await asyncio.to_thread((await self._workers.of(project)).classifier.quality, task)

    async def inspection(self, project: str) -> Inspection:
        return await asyncio.to_thread((await self._workers.of(project)).inspection)

    async def versions(self, project: str) -> Versions:
        return (await self._workers.of(project)).scores.listed()

    async def pin(self, project: str, name: str | None, after: int) -> Versions:
        worker = await self._reflecting(project, after)
        return await self._order(worker, lambda: worker.steering.pin(name))

    async def roll_back(self, project: str, name: str) -> Versions:
        worker = await self._workers.of(project)
        return await self._order(worker, lambda: worker.steering.roll_back(name))

    async def reset(self, project: str) -> Versions:
        """It answers when the new model does, so that `pending` is already that one's."""
        await asyncio.to_thread((await self._workers.of(project)).persistence.reset)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(UnavailableError):
                if not (await self._workers.of(project)).persistence.is_reset:
                    return await self.versions(project)

    async def checkpoint(self, project: str) -> Path:
        """Save its work so far, and say where."""
        return await asyncio.to_thread((await self._workers.of(project)).checkpoint)

    async def progress(self, project: str) -> list[Moment]:
        worker = self._workers.if_open(project)
        return worker.progress.moments() if worker else []

    async def check(self, project: str) -> None:
        """Raise unless the learner is running. A project that is not in use is in order."""
        self._workers.if_open(project)

    async def try_out(self, project: str, settings: LearnerSettings) -> None:
        """Raise unless a model can be made with these settings."""
        await asyncio.to_thread(self._try_out, settings)

    async def refresh(self, project: str) -> None:
        """The project's status, too, is then that of its new settings."""
        await self._workers.refresh(project)
        if project in await asyncio.to_thread(self._workers.store.all):
            await self._workers.of(project)

    async def stop(self) -> None:
        await asyncio.to_thread(self._workers.stop)

    async def _reflecting(self, project: str, event: int) -> "FastWorker":
        await (await self._workers.of(project)).feed.reflect(event)
        return await self._workers.of(project)

    async def _order(self, worker: "FastWorker", order: Callable[[], None]) -> Versions:
        await asyncio.to_thread(order)
        with contextlib.suppress(RedisError):  # The order stands, and a later report tells of it.
            await asyncio.to_thread(worker.reports.send)
        return worker.scores.listed()

    def _lock(self, project: str) -> Path:
        return folder_of(project, self._settings) / self._settings.lock_of("fast").name

    @functools.cached_property
    def _engine(self) -> "Engine":
        prepare_process(settings := self._settings)
        # The launcher imports this module too, and torch would cost it 500 MB.
        from dualnet.engine.engine import Engine
        from dualnet.runtime.hardware import Hardware

        return Engine(Hardware.detect(settings.precision, settings.compile, device=settings.device))

    def _build(self, settings: LearnerSettings, project: str) -> "FastWorker":
        with self._building:
            engine = self._engine
            from dualnet_fast.worker import FastWorker

            freeze_imports()
            # The status of a project that is not loaded has promised that answers reflect this.
            store = SampleStore(connect(settings.redis_url).within(project))
            promised = store.served_event() if project else 0
            worker = FastWorker(settings, engine, project, self._steward.turn_of(project))
        try:
            worker.catch_up(promised)
        except RedisError:
            worker.close(keep=False)
            raise
        return worker

    def _try_out(self, settings: LearnerSettings) -> None:
        with self._building:
            hardware = self._engine.hardware
            from dualnet.model.untrained import try_out

            try_out(settings, settings.backbone_dir, hardware)
