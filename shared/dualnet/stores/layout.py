"""The durable store's keys, and the Lua scripts that make each change to them atomic."""

import functools
import time
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

META = "dualnet:meta"
ALL = "dualnet:samples"
"""Ids by arrival."""
UNLABELED = "dualnet:unlabeled"
"""Ids by their place in the queue to be dropped. No place is given twice."""
LABELED = "dualnet:labeled"
"""Ids by the time of their label."""
EVENTS = "dualnet:events"
CLASSES = "dualnet:classes"
"""Sizes by class."""
DIGESTS = "dualnet:digests"
"""How many samples have each image, of those whose id is not its digest."""
TESTS = "dualnet:tests"
"""The test set's labels, tasks and names as JSON, by digest."""
TEST_IMAGES = "dualnet:test-images"
TEACHER = "dualnet:teacher"
"""The teacher's features in fp16, by a sample's arrival and id."""
RESTORING = "dualnet:restoring"
REPORTS = "dualnet:reports"
SAMPLE = "dualnet:sample:"
CLASS = "dualnet:class:"
"""With a label after it, that class's ids by arrival."""


class Bounds(NamedTuple):
    labeled: int = 0
    unlabeled: int = 0
    classes: int = 0
    task_aware: bool = False
    """A label then counts as a class once for each of its tasks."""


def run_script(redis: Any, name: str, bounds: Bounds, *arguments: Any) -> tuple[Any, int]:
    """The script's result, and the last event."""
    now = round(time.time(), 6)  # As replies give it, so that it can bound a span.
    event, result = redis.register_script(_source(name))(
        keys=[META, ALL, UNLABELED, EVENTS, CLASSES, LABELED, DIGESTS, TESTS, TEST_IMAGES],
        args=[
            *(SAMPLE, CLASS, now, bounds.labeled, bounds.classes, int(bounds.task_aware)),
            *arguments,
        ],
    )
    return result, event


def read_fields(redis: Any, ids: Sequence[str], *names: str) -> list[list[Any]]:
    """Some fields of each sample, as bytes, or None where it lacks one."""
    reads = redis.pipeline(transaction=False)
    for id in ids:
        reads.hmget(SAMPLE + id, names)
    return list(reads.execute())


@functools.cache
def _source(name: str) -> bytes:
    folder = resources.files(__package__) / "lua"
    return b"".join((folder / f"{each}.lua").read_bytes() for each in ("prelude", name))


def volatile_prefix(store_id: str) -> str:
    """Of all that belongs to one store in the Redis that persists nothing."""
    return f"dualnet:weights:{store_id}:"
