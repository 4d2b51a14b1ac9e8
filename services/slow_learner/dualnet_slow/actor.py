"""The slow learner's Ray actor."""

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from dualnet.errors import UnavailableError
from dualnet.project import folder_of
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.priority import give_way
from dualnet.runtime.progress import ProgressLog
from dualnet.runtime.workers import Workers
from dualnet.schemas import Moment
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet_slow.teacher import SharedTeacher
    from dualnet_slow.worker import SlowWorker


class SlowLearnerActor:
    """It has a worker only for the project whose turn it is."""

    def __init__(self, settings: LearnerSettings) -> None:
        self._settings, self._turns = settings, 0
        self._teacher: SharedTeacher | None = None
        self._progress: dict[str, ProgressLog] = {}
        self._workers = Workers(settings, self._build, lambda _: settings.lock_of("slow"))
        self._workers.tend(self._follow_turn)

    def __repr__(self) -> str:
        return "Slow learner"

    async def check(self, project: str) -> None:
        """Raise unless the learner is running. A project that waits for its turn is in order."""
        if not self._turns:
            raise UnavailableError("The learners are starting.")
        (self._workers.if_open if self._turns == 1 else self._running)(project)

    async def checkpoint(self, project: str) -> Path | None:
        """Save its work so far, and say where. None means that there is none."""
        await self.check(project)
        await self._workers.closed(project)
        if worker := self._running(project):
            return await asyncio.to_thread(worker.checkpoint)
        return await asyncio.to_thread(self._last_checkpoint, project)

    async def settle(self, project: str) -> None:
        await self._workers.closed(project)
        if worker := self._running(project):
            await asyncio.to_thread(worker.settle)

    async def progress(self, project: str) -> list[Moment]:
        return self._progress[project].moments() if project in self._progress else []

    async def refresh(self, project: str) -> None:
        await self._workers.refresh(project)

    async def stop(self) -> None:
        await asyncio.to_thread(self._workers.stop)

    def _running(self, project: str) -> "SlowWorker | None":
        with contextlib.suppress(UnavailableError):
            return self._workers.if_open(project)
        return None

    def _follow_turn(self) -> None:
        workers = self._workers
        if (turn := workers.store.turn().id) not in workers.ids():
            for id in workers.ids():
                workers.close(id)
            workers.open(turn, is_awaited=False)
            self._turns += 1
            known = workers.store.all()
            self._progress = {id: it for id, it in self._progress.items() if id in known}

    def _last_checkpoint(self, project: str) -> Path | None:
        from dualnet_slow.worker import last_checkpoint

        folder = folder_of(project, self._settings)
        return last_checkpoint(self._settings.model_copy(update={"data_dir": folder}))

    def _build(self, settings: LearnerSettings, project: str) -> "SlowWorker":
        prepare_process(settings)
        # The launcher imports this module too, and torch would cost it 500 MB.
        from dualnet_slow.teacher import SharedTeacher
        from dualnet_slow.worker import SlowWorker

        freeze_imports()
        if self._progress:  # Each change of turn takes seconds, which predictions need more.
            give_way()
        self._teacher = self._teacher or SharedTeacher()
        worker = SlowWorker(settings, project, self._teacher)
        worker.progress.follow(self._progress.get(project))
        self._progress[project] = worker.progress
        return worker
