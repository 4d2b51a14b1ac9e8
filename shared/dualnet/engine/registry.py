"""The projects that a process has loaded, by id. A project has state and jobs, and no thread."""

import gc
import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from filelock import BaseFileLock, FileLock, Timeout
from redis import RedisError

from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Scheduler, Steps
from dualnet.engine.signal import Signal
from dualnet.errors import DualnetError, NotFoundError, SetupError, UnavailableError
from dualnet.runtime.interval import Interval
from dualnet.runtime.logs import log_project
from dualnet.runtime.starvation import Starvation
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.projects import ProjectStore

FOLLOW_SECONDS = 0.5
RETRY_SECONDS, BROKEN_SECONDS = 1, 30
COMPLAINT_SECONDS = 60
SWAP_SECONDS = 2
"""A request waits so long for a project's new model, and then takes the old one."""
IDLE_SECONDS = 600
ROOM, CROWDED_SECONDS = 10, 30
"""Beyond this many projects, those that were used longest ago may be idle only for this long."""
STARTING = "The learners are starting."

log = logging.getLogger(__name__)


class Reload(Exception):
    """A job raises this to have its project loaded again from the last checkpoint."""


class Loaded(Protocol):
    @property
    def jobs(self) -> Sequence[Job]: ...

    def prepare(self) -> Steps[None]:
        """Called before it answers, and before its jobs start."""

    def close(self, keep: bool) -> Steps[None]:
        """Called after its jobs have been removed. With `keep`, it checkpoints."""


LoadedT = TypeVar("LoadedT", bound=Loaded)


@dataclass
class _Entry(Generic[LoadedT]):
    id: str
    lock: BaseFileLock | None
    obstacle: DualnetError | None
    job: Job = field(init=False)
    project: LoadedT | None = None
    """It goes on answering after it has been closed, until the next one is swapped in."""
    name: str = ""
    settings: dict[str, Any] | None = None
    """Those that the running project was loaded with. None while none runs."""
    is_wanted: bool = True
    is_outdated: bool = False
    used_at: float = field(default_factory=time.monotonic)
    begun: int = 0
    ended: int = 0
    """Both count the times that its job has brought it up to date."""


class Registry(Generic[LoadedT]):
    """New settings, a reset, a new backbone and a failure take one path: close, load and swap."""

    def __init__(
        self,
        service: LearnerSettings,
        load: Callable[[LearnerSettings, str], LoadedT],
        lock: Callable[[str], Path | None] = lambda id: None,
    ) -> None:
        """A project waits for its `lock`, which the learner of a killed service may still hold."""
        self.store, self.scheduler = ProjectStore(connect(service.redis_url)), Scheduler()
        self._service, self._load, self._lock = service, load, lock
        self._entries: dict[str, _Entry[LoadedT]] = {}
        self._changed, self._complaining = Signal(), Interval(COMPLAINT_SECONDS, at_once=True)
        self._is_sole_project, self._is_stopped = True, False
        self.scheduler.start()
        self.starvation = Starvation(self.scheduler.threads[Lane.TRAINING].native_id)
        self.add(Job(Lane.UPDATE, self._follow), Job(Lane.UPDATE, self.starvation.measure))

    def add(self, *jobs: Job) -> None:
        """Schedule jobs that are the whole process's."""
        for job in jobs:
            job.on_failure = partial(self._fail, None)
        self.scheduler.add(*jobs)

    def ids(self) -> list[str]:
        return [id for id, entry in self._entries.copy().items() if entry.is_wanted]

    def is_loading(self) -> bool:
        return not all(entry.ended for entry in self._entries.copy().values())

    def open(self, id: str, is_awaited: bool = True) -> _Entry[LoadedT]:
        """Unless it `is_awaited`, requests are refused until it is loaded."""
        with self.scheduler.lock:
            if not (entry := self._entries.get(id)):
                lock = FileLock(path, thread_local=False) if (path := self._lock(id)) else None
                obstacle = None if is_awaited else UnavailableError(STARTING)
                entry = self._entries[id] = _Entry(id, lock, obstacle)
                entry.job = Job(Lane.JOBS, partial(self._update, entry))
                self.add(entry.job)
            entry.is_wanted, entry.used_at = not self._is_stopped, time.monotonic()
            return entry

    async def get(self, id: str) -> LoadedT:
        entry = self.open(id)
        if entry.settings is None and not entry.obstacle:
            seconds = SWAP_SECONDS if entry.project else None
            await self._changed.wait_for(
                lambda: entry.settings is not None or entry.obstacle, seconds
            )
        log_project.set(entry.name)
        if not entry.project:
            raise (entry.obstacle or UnavailableError(STARTING)).with_traceback(None)
        return entry.project

    def loaded(self, id: str) -> LoadedT | None:
        """This loads nothing, and counts as no use."""
        return entry.project if (entry := self._entries.get(id)) else None

    def obstacle(self, id: str) -> DualnetError | None:
        """What keeps an open project from answering."""
        entry = self._entries.get(id)
        return entry.obstacle if entry and not entry.project else None

    def close(self, id: str) -> None:
        if entry := self._entries.get(id):
            entry.is_wanted = False
            entry.job.wake()

    def close_idle(self) -> float:
        """The default project stays."""
        others = {id: each.used_at for id, each in self._entries.copy().items() if id}
        for rank, id in enumerate(sorted(others, key=others.__getitem__, reverse=True)):
            if time.monotonic() - others[id] > (IDLE_SECONDS if rank < ROOM else CROWDED_SECONDS):
                self.close(id)
        return FOLLOW_SECONDS

    async def refresh(self, id: str, is_outdated: bool = False) -> None:
        """When this returns, the project has today's settings, or is closed if it should be."""
        if entry := self._entries.get(id):
            entry.is_outdated |= is_outdated
            begun = entry.begun
            entry.job.wake()
            await self._changed.wait_for(lambda: entry.ended > begun or not entry.job.scheduler)

    async def stop(self) -> None:
        self._is_stopped = True
        for id in self.ids():
            self.close(id)
        await self._changed.wait_for(lambda: not self._entries)
        self.scheduler.stop()

    def _follow(self) -> float:
        entries, projects = self._entries.copy(), self.store.all()
        self._is_sole_project = len(projects) == 1
        for id, entry in entries.items():
            if id not in projects or entry.settings not in (None, projects[id].settings):
                entry.job.wake()
        return FOLLOW_SECONDS

    def _update(self, entry: _Entry[LoadedT]) -> Steps[float]:
        entry.begun += 1
        try:
            return (yield from self._bring_up_to_date(entry))
        except DualnetError as error:
            entry.obstacle = error
        except Timeout:
            entry.obstacle = entry.obstacle and UnavailableError(STARTING)
            return RETRY_SECONDS / 10
        except RedisError as error:
            entry.obstacle = UnavailableError(f"Redis is out of reach: {error}")
        except Exception as error:
            log.exception("Cannot start")
            entry.obstacle = SetupError(f"A learner failed as it started: {error!r}")
        finally:
            entry.ended = entry.begun
            self._changed.notify()
        if isinstance(entry.obstacle, UnavailableError):  # Until it passes, the old model answers.
            return RETRY_SECONDS
        entry.project = None
        return RETRY_SECONDS if self._is_sole_project else BROKEN_SECONDS

    def _bring_up_to_date(self, entry: _Entry[LoadedT]) -> Steps[float]:
        if entry.is_outdated or not entry.is_wanted:
            has_failed = entry.settings is not None and isinstance(entry.obstacle, SetupError)
            yield from self._close(entry, keep=not entry.is_outdated)
            if has_failed and entry.obstacle:
                raise entry.obstacle
        with self.scheduler.lock:
            if not entry.is_wanted:
                return self._drop(entry)
        if not (project := self.store.all().get(entry.id)):
            yield from self._close(entry, keep=False)
            entry.project, entry.obstacle = None, NotFoundError("The project has been deleted.")
            return self._drop(entry)
        if entry.settings != project.settings:
            yield from self._close(entry, keep=True)
            self._is_sole_project &= not entry.id
            entry.name, entry.is_outdated = project.name, False
            log_project.set(project.name)
            if entry.lock and not entry.lock.is_locked:
                entry.lock.acquire(blocking=False)
            loaded = self._load(project.settings_in(self._service), entry.id)
            yield from loaded.prepare()
            for job in loaded.jobs:
                job.on_failure = partial(self._fail, entry)
            entry.project, entry.settings = loaded, project.settings
            self.scheduler.add(*loaded.jobs)
        entry.obstacle = None
        return UNTIL_WOKEN

    def _close(self, entry: _Entry[LoadedT], keep: bool) -> Steps[None]:
        if entry.settings is None or not (project := entry.project):
            return
        self.scheduler.remove(*project.jobs)
        entry.settings = None
        try:
            yield from self.scheduler.wait_for(it for it in project.jobs if it.lane is Lane.UPDATE)
            yield from project.close(keep)
        except (RedisError, UnavailableError) as error:
            log.warning("Stopped without a last checkpoint. No sample is lost. %s", error)
        gc.collect()  # Or earlier models would stay in memory.

    def _drop(self, entry: _Entry[LoadedT]) -> float:
        if entry.lock:
            entry.lock.release()
        self.scheduler.remove(entry.job)
        del self._entries[entry.id]
        return UNTIL_WOKEN

    def _fail(self, entry: _Entry[LoadedT] | None, error: Exception) -> float:
        """A project fails alone. The only one takes the process down, which may mend more."""
        if isinstance(error, RedisError):
            # A step that is under way can outlast the service, and so its Redis.
            if not self._is_stopped and self._complaining.due():
                log.warning("Redis is out of reach: %s", error)
            return RETRY_SECONDS
        if entry and entry.settings is None:  # A starved step can outlast its project.
            return UNTIL_WOKEN
        if isinstance(error, Reload):
            log.info("%s", error)
        else:
            log.error("Restarting from the last checkpoint", exc_info=error)
            if self._is_sole_project or not entry:
                os._exit(1)
            failure = f"This project's learning failed, and will start again: {error!r}"
            entry.obstacle = SetupError(failure)
        assert entry
        entry.is_outdated = True
        entry.job.wake()
        return UNTIL_WOKEN
