"""The list of projects in the durable store, and whose turn it is to train."""

import time
from collections.abc import Callable
from typing import Any

from dualnet.errors import ConflictError, NotFoundError
from dualnet.files.formats import BEFORE_FORMAT_4
from dualnet.project import DEFAULT, Project
from dualnet.schemas import Status
from dualnet.stores.layout import Keys, ProjectRedis
from dualnet.stores.samples import SampleStore

LIST, STATE, DELETED = (f"dualnet-projects:{each}" for each in ("list", "state", "deleted"))
MOST_PROJECTS = 1000


class ProjectStore:
    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis
        self._known: tuple[bytes | None, dict[str, Project]] = None, {"": Project()}

    def all(self) -> dict[str, Project]:
        """By id. While nothing changes, this is one small read and the same dictionary."""
        edition, projects = self._known
        if self._redis.hget(STATE, "edition") != edition:
            edition, records = self._redis.pipeline().hget(STATE, "edition").hvals(LIST).execute()
            listed = [Project(), *map(_parse, records)]
            self._known = edition, (projects := {each.id: each for each in listed})
        return projects

    def add(self, project: Project) -> Project:
        """Returns the one that has the name, which somebody else may have made first."""

        def unless_taken(found: Project | None) -> Project:
            if not found and self._redis.hlen(LIST) >= MOST_PROJECTS:
                raise ConflictError(f"The service has its limit of {MOST_PROJECTS} projects.")
            return found or project

        return self._write(project.name, unless_taken)

    def change(self, project: Project, change: Callable[[Project], Project]) -> Project:
        def if_there(found: Project | None) -> Project:
            if not found or found.id != project.id:
                raise NotFoundError(f"The project {project.name} has been deleted.")
            return change(found)

        return self._write(project.name, if_there)

    def remove(self, project: Project) -> None:
        """Its id is remembered until all that it stored is surely gone."""

        def remove(writes: Any) -> None:
            found = _read(writes, project.name)
            writes.multi()
            if found and found.id == project.id:
                writes.hdel(LIST, project.name).hincrby(STATE, "edition")
            writes.zadd(DELETED, {project.id: time.time()})

        self._redis.transaction(remove, LIST)

    def deleted(self, seconds_ago: float) -> list[str]:
        return [
            id.decode() for id in self._redis.zrangebyscore(DELETED, 0, time.time() - seconds_ago)
        ]

    def forget(self, id: str) -> None:
        self._redis.zrem(DELETED, id)

    def editions(self, ids: list[str]) -> dict[str, object]:
        """Each changes when a sample or a label of its project does, or the pause."""
        reads = self._redis.pipeline(transaction=False)
        for keys in map(Keys, ids):
            reads.hmget(keys.meta, "event", "paused").zcard(keys.all)
        found = reads.execute()
        return dict(zip(ids, zip(found[::2], found[1::2], strict=True), strict=True))

    def status(self, project: Project) -> Status:
        return SampleStore(self._redis.within(project.id)).status()

    def give_turn(self, id: str) -> None:
        self._redis.hset(STATE, "turn", id)

    def turn(self) -> Project:
        """The project that both learners train."""
        id, projects = (self._redis.hget(STATE, "turn") or b"").decode(), self.all()
        return projects.get(id, projects[""])

    def _write(self, name: str, make: Callable[[Project | None], Project]) -> Project:
        def write(writes: Any) -> Project:
            project = make(found := _read(writes, name))
            writes.multi()
            if project != found:
                writes.hset(LIST, name, project.model_dump_json()).hincrby(STATE, "edition")
                writes.zrem(DELETED, project.id)
            return project

        written: Project = self._redis.transaction(write, LIST, value_from_callable=True)
        return written


def _read(redis: Any, name: str) -> Project | None:
    if record := redis.hget(LIST, name):
        return _parse(record)
    return Project() if name == DEFAULT else None


def _parse(record: bytes) -> Project:
    """The default project's architecture is not in its record, but in the data folder."""
    project = Project.model_validate_json(record)
    return (
        project.with_changes(settings=BEFORE_FORMAT_4 | project.settings) if project.id else project
    )
