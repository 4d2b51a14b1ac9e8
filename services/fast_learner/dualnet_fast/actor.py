"""The fast learner's Ray actor."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.project import folder_of
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.shortcut import ShortcutServer
from dualnet.schemas import (
    Audit,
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
from dualnet_fast.housekeeping import housekeeping

if TYPE_CHECKING:
    from dualnet_fast.project import FastProject

Outcome = TypeVar("Outcome")


class FastLearnerActor:
    """Whatever may take long runs on another thread, so that it holds up no prediction."""

    def __init__(self, settings: LearnerSettings) -> None:
        prepare_process(settings)
        from dualnet.engine.engine import Engine
        from dualnet.engine.process import Process
        from dualnet.runtime.hardware import Hardware
        from dualnet_fast.project import FastProject
        from dualnet_fast.turns import Survey, Turns

        freeze_imports()

        def load(own: LearnerSettings, id: str) -> FastProject:
            return FastProject(own, id, process, lambda: turns.holder == id)

        def lock(id: str) -> Path:
            return folder_of(id, settings) / settings.lock_of("fast").name

        self._hardware = Hardware.of(settings)
        turns = Turns(settings.checkpoint_seconds)
        process = Process(settings, Engine(self._hardware), settings.redis_url, load, lock)
        self._shortcut = ShortcutServer(self.predict)
        self._projects = projects = process.registry
        projects.open("", is_awaited=False)
        survey = Job(Lane.UPDATE, Survey(settings, projects, turns).step)
        projects.add(survey, *housekeeping(settings, projects.store))

    def __repr__(self) -> str:
        return "Fast learner"

    async def predict(self, project: str, images: list[Picture], query: Query) -> list[Prediction]:
        return await (await self._projects.get(project)).predictions.predict(images, query)

    async def shortcut(self) -> str:
        return await self._shortcut.path()

    async def embed(self, project: str, images: list[Picture]) -> Embeddings:
        return await (await self._projects.get(project)).predictions.embed(images)

    async def review(self, project: str, limit: int, wait: float, after: int) -> Review:
        return await asyncio.to_thread((await self._reflecting(project, after)).review, limit, wait)

    async def audit(self, project: str, limit: int, after: int) -> Audit:
        return await asyncio.to_thread((await self._reflecting(project, after)).audit, limit)

    async def second_opinions(self, project: str, ids: list[str]) -> dict[str, str | None]:
        return await asyncio.to_thread((await self._projects.get(project)).second_opinions, ids)

    async def groups(self, project: str, limit: int, wait: float) -> Groups:
        return await asyncio.to_thread(
            (await self._projects.get(project)).sorter.groups, limit, wait
        )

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
        return await asyncio.to_thread((await self._projects.get(project)).quality, task)

    async def inspection(self, project: str) -> Inspection:
        return await asyncio.to_thread((await self._projects.get(project)).inspection)

    async def versions(self, project: str) -> Versions:
        return (await self._projects.get(project)).scores.listed()

    async def pin(self, project: str, name: str | None, after: int) -> Versions:
        return await self._command(partial((await self._reflecting(project, after)).pin, name))

    async def roll_back(self, project: str, name: str) -> Versions:
        return await self._command(partial((await self._projects.get(project)).roll_back, name))

    async def reset(self, project: str) -> Versions:
        """It answers when the new model does, so that `pending` is already that one's."""
        await asyncio.shield(self._reset(project))
        return await self.versions(project)

    async def checkpoint(self, project: str) -> Path:
        """Save its work so far, and say where."""
        return await self._command((await self._projects.get(project)).checkpoint)

    async def progress(self, project: str) -> list[Moment]:
        loaded = self._projects.loaded(project)
        return loaded.reports.progress.moments() if loaded else []

    async def check(self, project: str) -> None:
        """Raise unless the learner is running. A project that is not in use is in order."""
        if obstacle := self._projects.obstacle(project):
            raise obstacle.with_traceback(None)

    async def try_out(self, project: str, settings: LearnerSettings) -> None:
        """Raise unless a model can be made with these settings."""
        from dualnet.model.untrained import try_out

        await self._command(partial(try_out, settings, settings.backbone_dir, self._hardware))

    async def refresh(self, project: str) -> None:
        """The project's status, too, is then that of its new settings."""
        self._projects.open(project)
        await self._projects.refresh(project)

    async def stop(self) -> None:
        await self._projects.stop()

    async def _reflecting(self, project: str, event: int) -> "FastProject":
        await (await self._projects.get(project)).feed.reflect(event)
        return await self._projects.get(project)

    async def _reset(self, project: str) -> None:
        await self._command((await self._projects.get(project)).persistence.reset)
        await self._projects.refresh(project, is_outdated=True)

    async def _command(self, work: Callable[[], Outcome | Steps[Outcome]]) -> Outcome:
        done = self._projects.scheduler.submit(Lane.JOBS, work)
        return cast(Outcome, await asyncio.wrap_future(done))
