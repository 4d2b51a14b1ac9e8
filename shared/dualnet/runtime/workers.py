"""An actor's workers, one for each project that is in use. Projects are known by their ids."""

import asyncio
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic

from dualnet.errors import NotFoundError
from dualnet.runtime.logs import log_project
from dualnet.runtime.runner import Loop, Runner, WorkerT
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.projects import ProjectStore

TEND_SECONDS = 0.5
POLL_SECONDS = 0.01
OPEN_SECONDS = 20
"""A request waits this long for its project's worker to be built."""
IDLE_SECONDS = 600
ROOM, CROWDED_SECONDS = 10, 30
"""Beyond this many workers, those that were used longest ago may be idle only for this long."""


@dataclass
class _Place(Generic[WorkerT]):
    runner: Runner[WorkerT] = field(init=False)
    is_awaited: bool
    """False for one that starts with the process, which takes too long to wait for."""
    built_with: dict[str, Any] | None = None
    name: str = ""
    used_at: float = field(default_factory=time.monotonic)


class Workers(Generic[WorkerT]):
    """It closes the worker of a project that is deleted, and rebuilds one with new settings."""

    def __init__(
        self,
        service: LearnerSettings,
        build: Callable[[LearnerSettings, str], WorkerT],
        lock: Callable[[str], Path | None] = lambda id: None,
    ) -> None:
        """A worker waits for its `lock`, which the one before it holds until it has closed."""
        self.store = ProjectStore(connect(service.redis_url))
        self._service, self._build, self._lock = service, build, lock
        self._places: dict[str, _Place[WorkerT]] = {}
        self._closing: list[tuple[str, Runner[WorkerT]]] = []
        self._changing, self._is_stopped = threading.RLock(), False
        self._tenders: list[Runner[_Tender]] = []
        self._is_sole_project = True
        """Only then may a worker that fails take the process down."""

    def tend(self, chore: Callable[[], object]) -> None:
        """Begin to follow the store, and do the actor's own chore each time."""

        def turn() -> float:
            self._follow()
            chore()
            return TEND_SECONDS

        self._tenders.append(Runner(lambda: _Tender([Loop(turn)])))

    def ids(self) -> list[str]:
        return list(self._places)

    def is_building(self) -> bool:
        return not all(each.runner.has_tried for each in list(self._places.values()))

    def open(self, id: str, is_awaited: bool = True) -> Runner[WorkerT]:
        with self._changing:
            if id not in self._places:
                place = _Place[WorkerT](is_awaited)
                place.runner = Runner(
                    lambda: self._built(id, place), self._lock(id), lambda: self._is_sole_project
                )
                if self._is_stopped:
                    place.runner.stop(wait=False)
                self._places[id] = place
            self._places[id].used_at = time.monotonic()
            return self._places[id].runner

    async def of(self, id: str) -> WorkerT:
        deadline = time.monotonic() + OPEN_SECONDS
        while not (runner := self.open(id)).has_tried and self._is_coming(id):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(POLL_SECONDS)
        self._name_in_log(id)
        return runner.worker

    def if_open(self, id: str) -> WorkerT | None:
        """This opens none and counts as no use. It raises what keeps an open one from running."""
        self._name_in_log(id)
        place = self._places.get(id)
        return place.runner.worker if place and not self._is_coming(id) else None

    def close(self, id: str, keep: bool = True) -> None:
        with self._changing:
            if place := self._places.pop(id, None):
                place.runner.stop(keep, wait=False)
                self._closing.append((id, place.runner))

    def close_idle(self) -> None:
        """The default project's stays."""
        with self._changing:
            others = {id: each.used_at for id, each in self._places.items() if id}
            for rank, id in enumerate(sorted(others, key=others.__getitem__, reverse=True)):
                patience = IDLE_SECONDS if rank < ROOM else CROWDED_SECONDS
                if time.monotonic() - others[id] > patience:
                    self.close(id)

    async def refresh(self, id: str) -> None:
        """When this returns, no worker of the project has outdated settings, or is left of it."""
        await asyncio.to_thread(self._follow)
        await self.closed(id)

    async def closed(self, id: str) -> None:
        while any(its == id and not runner.has_ended for its, runner in self._closing):
            await asyncio.sleep(POLL_SECONDS)

    def stop(self) -> None:
        with self._changing:
            self._is_stopped = True
            runners: list[Runner[Any]] = [each.runner for each in self._places.values()]
            runners += [runner for _, runner in self._closing] + self._tenders
        for wait in (False, True):
            for runner in runners:
                runner.stop(wait=wait)

    def _name_in_log(self, id: str) -> None:
        """What the caller goes on to log is about this project."""
        if place := self._places.get(id):
            log_project.set(place.name)

    def _is_coming(self, id: str) -> bool:
        place = self._places.get(id)
        return not place or (place.is_awaited and not place.runner.has_tried)

    def _built(self, id: str, place: _Place[WorkerT]) -> WorkerT:
        if not (project := self.store.all().get(id)):
            raise NotFoundError("The project has been deleted.")
        self._is_sole_project &= not id
        place.built_with, place.name = project.settings, project.name
        log_project.set(project.name)
        return self._build(project.settings_in(self._service), id)

    def _follow(self) -> None:
        places, projects = dict(self._places), self.store.all()  # In this order: one may be new.
        self._is_sole_project = len(projects) == 1
        with self._changing:
            for id, place in places.items():
                if self._places.get(id) is not place:
                    continue
                if id not in projects:
                    self.close(id, keep=False)
                elif place.built_with not in (None, projects[id].settings):
                    self.close(id)
                    self.open(id)
            self._closing = [each for each in self._closing if not each[1].has_ended]


@dataclass
class _Tender:
    loops: list[Loop]

    def close(self, keep: bool) -> None:
        pass
