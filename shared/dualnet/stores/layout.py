"""The durable store's keys, and the Lua scripts that make each change to them atomic."""

import functools
import itertools
import math
import time
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

from redis import Redis

SCANNED = 1000


class Keys:
    """One project's. The default project has no id, and no other's keys match its pattern."""

    def __init__(self, project_id: str = "") -> None:
        self.project_id = project_id
        self.prefix = prefix = f"dualnet-project:{project_id}:" if project_id else "dualnet:"
        self.meta = f"{prefix}meta"
        self.all = f"{prefix}samples"
        """Ids by arrival."""
        self.unlabeled = f"{prefix}unlabeled"
        """Ids by their place, which is when they came or lost their label. None is given twice."""
        self.cleared = f"{prefix}cleared"
        """The unlabelled samples that have had a label."""
        self.labeled = f"{prefix}labeled"
        """Ids by the time of their label."""
        self.confirmations = f"{self.labeled}-confirmed"
        """Ids by the time at which a person kept their label."""
        self.events = f"{prefix}events"
        self.classes = f"{prefix}classes"
        """Sizes by class."""
        self.digests = f"{prefix}digests"
        """How many samples have each image, of those whose id is not its digest."""
        self.files = f"{prefix}files"
        """How many samples and test images have each file, besides one whose id is its name."""
        self.garbage = f"{prefix}garbage"
        """Files that may no longer be used, and have yet to be removed."""
        self.moment = f"{prefix}moment"
        """While a backup reads the samples, the last arrival that it includes."""
        self.preserved = f"{prefix}preserved"
        """Those of its samples that have changed since it began, as they were, by arrival."""
        self.tests = f"{prefix}tests"
        """The test set's labels, tasks and names as JSON, by digest."""
        self.test_files = f"{prefix}test-files"
        self.teacher = f"{prefix}teacher"
        """The teacher's features in fp16, by a sample's arrival and id."""
        self.sources = f"{prefix}sources"
        """How many frames each source has. With `:` and a source after it, their ids by place."""
        self.predictions = f"{prefix}predictions"
        """The kept ones. Each member starts with its time, so they sort as text."""
        self.regions = f"{prefix}regions"
        """The boxes that people have drawn, by camera and name."""
        self.cameras = f"{prefix}cameras"
        """In the volatile Redis, like `frames`: each camera's last report."""
        self.frames = f"{prefix}frames"
        self.known_cameras = f"{prefix}known-cameras"
        """A report of each camera from its last minute, which outlasts a restart."""
        self.restoring = f"{prefix}restoring"
        self.reports = f"{prefix}reports"
        self.sample = f"{prefix}sample:"
        self.journal = f"{prefix}change:"
        """With a change's name after it, how each of its samples was before. It expires."""
        self.journals = f"{prefix}changes"
        """The journals' keys by their time."""
        self.claims = f"{prefix}claims"
        """In the volatile Redis: when each holder's claim ends, and its ids."""
        self.members = f"{prefix}class:"
        """With a label after it, that class's ids by arrival."""

    def volatile(self, store_id: str) -> str:
        """The prefix of all that belongs to one store in the Redis that persists nothing."""
        return f"{self.prefix}weights:{store_id}:"


class ProjectRedis(Redis):
    """A client that carries one project's keys, so that no store can be given another's."""

    layout = Keys()

    def within(self, project_id: str) -> "ProjectRedis":
        """It shares this one's connections."""
        client = ProjectRedis(connection_pool=self.connection_pool)
        client.layout = Keys(project_id)
        return client


class Bounds(NamedTuple):
    labeled: float = math.inf
    unlabeled: float = math.inf
    classes: float = math.inf
    task_aware: bool = False
    """A label then counts as a class once for each of its tasks."""
    samples: float = math.inf
    frames: float = math.inf


def run_script(redis: Any, name: str, bounds: Bounds, *arguments: Any) -> tuple[Any, int]:
    """The script's result, and the last event."""
    now = round(time.time(), 6)  # As replies give it, so that it can bound a span.
    keys: Keys = redis.layout
    event, result = redis.register_script(_source(name))(
        keys=[
            *(keys.meta, keys.all, keys.unlabeled, keys.events, keys.classes, keys.labeled),
            *(keys.digests, keys.tests, keys.test_files, keys.sources, keys.cleared, keys.files),
            *(keys.garbage, keys.moment, keys.preserved, keys.journals),
        ],
        args=[
            *(keys.sample, keys.members, now, bounds.labeled, bounds.classes),
            *(int(bounds.task_aware), *arguments),
        ],
    )
    return result, event


def arrivals(redis: Any, after: int = 0, count: int = SCANNED) -> list[tuple[str, int]]:
    """The next samples' ids, each with its number of arrival."""
    found = redis.zrangebyscore(redis.layout.all, after + 1, "+inf", 0, count, True, int)
    return [(id.decode(), arrival) for id, arrival in found]


def read_fields(redis: Any, ids: Sequence[str], *names: str) -> list[list[Any]]:
    """Some fields of each sample, as bytes, or None where it lacks one."""
    reads = redis.pipeline(transaction=False)
    for id in ids:
        reads.hmget(redis.layout.sample + id, names)
    return list(reads.execute())


def unlink_all(redis: Any, prefix: str, but: str = "") -> None:
    """Prefixes hold no user's text, so none is a pattern."""
    keys = (key for key in redis.scan_iter(f"{prefix}*", count=SCANNED) if key != but.encode())
    while some := list(itertools.islice(keys, SCANNED)):
        redis.unlink(*some)


@functools.cache
def _source(name: str) -> bytes:
    folder = resources.files(__package__) / "lua"
    return b"".join((folder / f"{each}.lua").read_bytes() for each in ("prelude", name))
