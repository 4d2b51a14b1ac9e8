"""Looks after the projects: loads those with new labels, hands the turn on, and tidies up."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from dualnet.errors import DualnetError, SetupError, UnavailableError
from dualnet.files import project_folder
from dualnet.project import Project, folder_of
from dualnet.recipe import MIN_SLOW_IMAGES
from dualnet.runtime.interval import Interval
from dualnet.runtime.workers import Workers
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.samples import SampleStore
from dualnet.stores.sweep import sweep
from dualnet_fast.rota import Rota

ERASE_SECONDS = 600
"""A request that began before its project was deleted may still store something."""
SWEEP_SECONDS, SWEEP_STEP_SECONDS = 3600, 0.02

log = logging.getLogger(__name__)


class Needs(NamedTuple):
    basis: object
    """While this stays the same and no worker runs, so does the rest."""
    has_news: bool
    wants_turn: bool


class Steward:
    def __init__(self, service: LearnerSettings, workers: Workers[Any]) -> None:
        self._service, self._workers, self._projects = service, workers, workers.store
        self._redis, self._rota = connect(service.redis_url), Rota(service.checkpoint_seconds)
        self._needs: dict[str, Needs] = {}
        self._erasing = Interval(ERASE_SECONDS / 10, at_once=True)
        self._sweeping = Interval(SWEEP_SECONDS, at_once=True)
        self._sweep: Iterator[None] | None = None

    def turn_of(self, id: str) -> Callable[[], bool]:
        return lambda: self._rota.holder == id

    def tend(self) -> None:
        workers, rota, projects = self._workers, self._rota, self._projects.all()
        self._needs = self._survey(projects) if len(projects) > 1 else {}
        wanting = [
            id for id, it in self._needs.items() if it.wants_turn and not self._is_broken(id)
        ]
        rota.advance(wanting, rota.holder not in projects or self._is_idle(rota.holder))
        workers.open(rota.holder)
        for id in (id for id, needs in self._needs.items() if needs.has_news):
            if id in workers.ids() or not workers.is_building():  # Or a request would queue long.
                workers.open(id)
        if self._projects.turn().id != rota.holder:
            self._projects.give_turn(rota.holder)
        workers.close_idle()
        self._erasing.run(self._erase_deleted)
        self._sweep_a_little(projects)

    def _is_idle(self, id: str) -> bool:
        with contextlib.suppress(DualnetError):
            return bool((worker := self._workers.if_open(id)) and worker.is_idle)
        return self._is_broken(id)

    def _is_broken(self, id: str) -> bool:
        try:
            self._workers.if_open(id)
        except DualnetError as error:
            return isinstance(error, SetupError)
        return False

    def _survey(self, projects: dict[str, Project]) -> dict[str, Needs]:
        needs, running = {}, self._workers.ids()
        for id, edition in self._projects.editions(list(projects)).items():
            basis, known = (edition, projects[id].settings), self._needs.get(id)
            is_known = known and known.basis == basis and id not in running
            needs[id] = known if known and is_known else self._needs_of(projects[id], basis)
        return needs

    def _needs_of(self, project: Project, basis: object) -> Needs:
        status = SampleStore(self._redis.within(project.id)).status()
        learns_slowly = project.settings.get(
            "slow_learning", bool(project.id) or self._service.slow_learning
        )
        has_images = status.stream.labeled + status.stream.unlabeled >= MIN_SLOW_IMAGES
        wants_turn = (
            learns_slowly and has_images and not status.slow.paused
        ) or status.fast.backlog > 0
        return Needs(basis, not status.settled, wants_turn)

    def _erase_deleted(self) -> None:
        for id in self._projects.deleted(ERASE_SECONDS):
            project_folder.erase(id, self._service)
            self._projects.forget(id)

    def _sweep_a_little(self, projects: dict[str, Project]) -> None:
        if not self._sweep and self._sweeping.due():
            self._sweep = self._sweep_all(list(projects.values()))
        end = time.monotonic() + SWEEP_STEP_SECONDS
        sweep, self._sweep = self._sweep, None  # One that fails is over.
        for _ in sweep or ():
            if time.monotonic() > end:
                self._sweep = sweep
                return

    def _sweep_all(self, projects: list[Project]) -> Iterator[None]:
        for project in projects:
            folder = {"data_dir": folder_of(project.id, self._service)}
            try:
                yield from sweep(
                    self._redis.within(project.id), self._service.model_copy(update=folder)
                )
            except (OSError, UnavailableError) as error:
                log.warning("Cannot sweep the files of %s: %s", project.name, error)
