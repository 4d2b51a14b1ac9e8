"""The durable store: samples, the events that announce their labels, and learners' reports."""

import time
import uuid
from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal, NamedTuple

from redis import Redis

from dualnet.errors import SetupError
from dualnet.formats import FORMAT, refuse_newer
from dualnet.schemas import FastStatus, Labeled, Reply, Served, SlowStatus, Status, StreamStatus

META = "dualnet:meta"
ALL = "dualnet:samples"
UNLABELED = "dualnet:unlabeled"
EVENTS = "dualnet:events"
CLASSES = "dualnet:classes"
RESTORING = "dualnet:restoring"
REPORTS = "dualnet:reports"
SAMPLE = "dualnet:sample:"

Outcome = Literal[
    "accepted", "founded", "duplicate", "outdated", "conflict", "full", "too many classes"
]
"""The first sample of a class has founded it. An outdated label has been corrected since."""


class Bounds(NamedTuple):
    labeled: int
    unlabeled: int
    classes: int
    task_aware: bool = False
    """A label then counts as a class once for each of its tasks."""


class Incoming(NamedTuple):
    id: str
    digest: str
    """Of the image as it was posted."""
    image: bytes
    label: str | None = None
    task: str | None = None

    def class_name(self, task_aware: bool) -> str:
        """No name holds a line break."""
        return f"{self.label}\n{self.task or ''}" if task_aware else self.label or ""


class Drawn(NamedTuple):
    images: list[bytes]
    labels: list[str | None]


class SampleStore:
    """Events are numbered from 1 with no gaps, and say only which sample's label changed."""

    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis  # Its annotations do not tell sync replies from async ones.
        self._add, self._announce = (
            redis.register_script(resources.files(__package__).joinpath(name).read_bytes())
            for name in ("add_samples.lua", "announce_labels.lua")
        )

    def identify(self) -> str:
        """Name this store, so that no model is ever paired with another's samples."""
        if self._redis.exists(RESTORING):
            raise SetupError("`dualnet restore` was interrupted here. Run it again.")
        self._redis.hsetnx(META, "format", FORMAT)
        self._redis.hsetnx(META, "id", uuid.uuid4().hex)
        stored_format, id = self._redis.hmget(META, "format", "id")
        refuse_newer(int(stored_format), "The sample store")
        return str(id.decode())

    def add(self, samples: Sequence[Incoming], bounds: Bounds) -> tuple[list[Outcome], int]:
        """What became of each sample, and the last event."""
        rows = [(*sample, sample.class_name(bounds.task_aware)) for sample in samples]
        values = [value or "" for row in rows for value in row]
        reply: Any = self._add(
            keys=[META, ALL, UNLABELED, EVENTS, CLASSES],
            args=[SAMPLE, time.time(), bounds.labeled, bounds.unlabeled, bounds.classes, *values],
        )
        event, outcomes = reply
        return [outcome.decode() for outcome in outcomes], event

    def labels(self) -> set[str]:
        return {name.decode().partition("\n")[0] for name in self._redis.hkeys(CLASSES)}

    def images(self, ids: Sequence[str]) -> list[bytes]:
        """Empty for an id that is not stored."""
        return [image or b"" for (image,) in self._fields(ids, "image")]

    def draw(self, count: int, newest: int = 0) -> Drawn:
        """Up to `count` different images, labelled or not: the newest, then others at random."""
        latest = self._redis.zrange(ALL, -min(newest, count), -1) if newest else []
        ids = [id.decode() for id in dict.fromkeys(latest + self._redis.zrandmember(ALL, count))]
        # A sample may be dropped between the two calls.
        rows = [(image, label) for image, label in self._fields(ids, "image", "label") if image]
        rows = rows[:count]
        return Drawn([image for image, _ in rows], [label and label.decode() for _, label in rows])

    def follow(self, after: int, count: int, wait: float) -> tuple[list[Labeled], int]:
        """The samples of the next events as they stand now, and the last of those events."""
        streams = self._redis.xread({EVENTS: after}, count=count, block=round(wait * 1000))
        if not streams:
            return [], after
        [(_, events)] = streams
        ids = list(dict.fromkeys(fields[b"id"].decode() for _, fields in events))
        rows = self._fields(ids, "label", "task", "labels")
        samples = [
            Labeled(id, label.decode(), task and task.decode(), relabeled=int(labels) > 1)
            for id, (label, task, labels) in zip(ids, rows, strict=True)
            if label
        ]
        return samples, _number(events[-1][0])

    def announce_labels(self) -> int:
        """Repeat every label for a model that starts afresh. Return the event to follow from."""
        before: Any = self._announce(keys=[META, ALL, UNLABELED, EVENTS], args=[SAMPLE])
        return int(before)

    def last_event(self) -> int:
        return int(self._redis.hget(META, "event") or 0)

    def has_trimmed_after(self, event: int) -> bool:
        oldest = self._redis.xrange(EVENTS, count=1)
        return event < (_number(oldest[0][0]) - 1 if oldest else self.last_event())

    def trim_events(self, through: int) -> None:
        self._redis.xtrim(EVENTS, minid=through + 1, approximate=False)

    def count(self, what: Literal["epoch", "start"]) -> int:
        """Take the next number from a counter that outlives every process."""
        return int(self._redis.hincrby(META, what, 1))

    def report(self, **reports: Reply) -> None:
        """Record a learner's part of the status: `slow`, or `fast` and `served`."""
        mapping = {name: report.model_dump_json() for name, report in reports.items()}
        self._redis.hset(REPORTS, mapping=mapping)

    def status(self) -> Status:
        reads = self._redis.pipeline().zcard(ALL).zcard(UNLABELED).hget(META, "event")
        total, unlabeled, event, reports = reads.hgetall(REPORTS).execute()
        served = Served.model_validate_json(reports.get(b"served", "{}"))
        pending = int(event or 0) - served.event + served.lag
        return Status(
            stream=StreamStatus(labeled=total - unlabeled, unlabeled=unlabeled, pending=pending),
            classes=served.classes,
            slow=SlowStatus.model_validate_json(reports.get(b"slow", "{}")),
            fast=FastStatus.model_validate_json(reports.get(b"fast", "{}")),
            model_version=served.model_version,
        )

    def _fields(self, ids: Sequence[str], *names: str) -> list[list[Any]]:
        reads = self._redis.pipeline(transaction=False)
        for id in ids:
            reads.hmget(SAMPLE + id, names)
        return list(reads.execute())


def _number(stream_id: bytes) -> int:
    return int(stream_id.removesuffix(b"-0"))
