"""Decides which project the two learners train, and loads those that have new labels."""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from dualnet.engine.registry import FOLLOW_SECONDS, Registry
from dualnet.errors import SetupError
from dualnet.project import Project
from dualnet.settings import LearnerSettings
from dualnet_fast.project import FastProject

SHORTEST_SECONDS = 20


class Turns:
    """Projects take equal turns. A change of turn costs a checkpoint, so turns grow long.

    They start short again for a newcomer, who is next.
    """

    def __init__(self, longest: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.holder = ""
        self._longest, self._clock = max(longest, SHORTEST_SECONDS), clock
        self._queue: list[str] = []
        self._served = {self.holder}
        self._since, self._seconds = clock(), float(SHORTEST_SECONDS)

    def advance(self, wanting: Collection[str], is_holder_idle: bool) -> None:
        """With nobody to train, the turn goes back to the default project."""
        in_order = dict.fromkeys([*self._queue, *wanting])
        waiting = [id for id in in_order if id in wanting and id != self.holder]
        self._queue = queue = sorted(waiting, key=self._served.__contains__)
        if queue and queue[0] not in self._served:
            self._seconds = SHORTEST_SECONDS
        is_done = is_holder_idle and self.holder not in wanting
        if is_done or (queue and self._clock() - self._since >= self._seconds):
            if queue:  # They double with each round.
                self._seconds = min(self._longest, self._seconds * 2 ** (1 / (len(queue) + 1)))
            self.holder, self._since = queue.pop(0) if queue else "", self._clock()
            self._served.add(self.holder)


class _Needs(NamedTuple):
    basis: object
    """While this stays the same and the project is not loaded, so does the rest."""
    has_changes: bool
    wants_turn: bool


class Survey:
    def __init__(self, service: LearnerSettings, registry: Registry[FastProject], turns: Turns):
        self._service, self._registry, self._turns = service, registry, turns
        self._needs: dict[str, _Needs] = {}

    def step(self) -> float:
        registry, turns, projects = self._registry, self._turns, self._registry.store.all()
        self._needs = needs = self._survey(projects) if len(projects) > 1 else {}
        wanting = [id for id in needs if needs[id].wants_turn and not self._is_broken(id)]
        before, holder = turns.holder, registry.loaded(turns.holder)
        is_gone = before not in projects or self._is_broken(before)
        turns.advance(wanting, is_gone or bool(holder and holder.training.is_idle))
        registry.open(turns.holder)
        for project in filter(None, map(registry.loaded, {before} ^ {turns.holder})):
            for job in project.training.jobs:
                job.wake()
        for id in (id for id in needs if needs[id].has_changes):
            if id in registry.ids() or not registry.is_loading():  # Or a request would queue long.
                registry.open(id)
        if registry.store.turn().id != turns.holder:
            registry.store.give_turn(turns.holder)
        return FOLLOW_SECONDS

    def _survey(self, projects: dict[str, Project]) -> dict[str, _Needs]:
        needs, store, loaded = {}, self._registry.store, self._registry.ids()
        for id, edition in store.editions(list(projects)).items():
            basis, known = (edition, projects[id].settings, id in loaded), self._needs.get(id)
            if not known or known.basis != basis or id in loaded:
                status = store.status(projects[id])
                wants_turn = projects[id].wants_training(status, self._service)
                known = _Needs(basis, not status.settled, wants_turn)
            needs[id] = known
        return needs

    def _is_broken(self, id: str) -> bool:
        return isinstance(self._registry.obstacle(id), SetupError)
