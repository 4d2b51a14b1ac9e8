"""The slow learner's Ray actor."""

import asyncio
import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from dualnet.engine.registry import FOLLOW_SECONDS, STARTING, Registry
from dualnet.engine.scheduler import Job, Lane
from dualnet.errors import SetupError, UnavailableError
from dualnet.project import folder_of
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.progress import ProgressLog
from dualnet.schemas import Moment
from dualnet.settings import LearnerSettings
from dualnet.stores import connect

if TYPE_CHECKING:
    from dualnet_slow.project import SlowProject
    from dualnet_slow.teacher import Teacher


class SlowLearnerActor:
    """It loads only the project whose turn it is."""

    def __init__(self, settings: LearnerSettings) -> None:
        prepare_process(settings)
        from dualnet.runtime import cpu
        from dualnet_slow.project import SlowProject
        from dualnet_slow.teacher import SharedTeacher

        freeze_imports()
        cpu.keep_freed_memory()

        def load(own: LearnerSettings, id: str) -> SlowProject:
            project = SlowProject(own, id, self._projects, self._teacher)
            project.progress.follow(self._progress.get(id))
            self._progress[id] = project.progress
            return project

        self._settings, self._turns = settings, 0
        self._teacher, self._redis = SharedTeacher(), connect(settings.redis_url)
        self._progress: dict[str, ProgressLog] = {}
        self._projects: Registry[SlowProject] = Registry(
            settings, load, lambda _: settings.lock_of("slow")
        )
        cores = math.ceil(settings.slow_cpu_share * cpu.count_cores())
        for lane in Lane:
            self._projects.scheduler.submit(lane, partial(cpu.use_cores, cores))
        self._projects.add(
            Job(Lane.UPDATE, self._follow_turn), Job(Lane.JOBS, cpu.release_freed_memory)
        )

    def __repr__(self) -> str:
        return "Slow learner"

    async def check(self, project: str) -> None:
        """Raise unless the learner is running. A project that waits for its turn is in order."""
        obstacle = self._projects.obstacle(project) if self._turns else UnavailableError(STARTING)
        if obstacle and (self._turns <= 1 or isinstance(obstacle, SetupError)):
            raise obstacle.with_traceback(None)

    async def checkpoint(self, project: str) -> Path | None:
        """Save its work so far, and say where. None means that there is none."""
        from dualnet_slow.project import last_checkpoint

        await self.check(project)
        loaded = await self._running(project)
        settings = self._settings.model_copy(
            update={"data_dir": folder_of(project, self._settings)}
        )
        if not loaded:
            return await asyncio.to_thread(last_checkpoint, settings)
        return await asyncio.wrap_future(
            self._projects.scheduler.submit(Lane.JOBS, loaded.checkpoint)
        )

    async def settle(self, project: str) -> None:
        if loaded := await self._running(project):
            await asyncio.wrap_future(self._projects.scheduler.submit(Lane.JOBS, loaded.settle))

    async def consult(
        self, project: str, settings: LearnerSettings, ids: list[str], files: list[bytes]
    ) -> list[bytes]:
        """Have the teacher look at these samples, and give its features of the files."""
        from dualnet.runtime.hardware import Hardware
        from dualnet_slow.consultation import consult

        def load() -> "Teacher":
            return self._teacher.load(settings, Hardware.of(settings, settings.mps))

        work = partial(
            consult,
            await asyncio.to_thread(load),
            self._redis.within(project),
            settings,
            ids,
            files,
        )
        return await asyncio.wrap_future(self._projects.scheduler.submit(Lane.JOBS, work))

    async def progress(self, project: str) -> list[Moment]:
        return self._progress[project].moments() if project in self._progress else []

    async def refresh(self, project: str) -> None:
        await self._projects.refresh(project)

    async def stop(self) -> None:
        await self._projects.stop()

    async def _running(self, project: str) -> "SlowProject | None":
        await self._projects.refresh(project)
        loaded = self._projects.loaded(project)
        return None if not loaded or loaded.is_closed else loaded

    def _follow_turn(self) -> float:
        projects = self._projects
        if (turn := projects.store.turn().id) not in projects.ids():
            for id in projects.ids():
                projects.close(id)
            projects.open(turn, is_awaited=False)
            self._turns += 1
            known = projects.store.all()
            self._progress = {id: it for id, it in self._progress.items() if id in known}
        return FOLLOW_SECONDS
