"""The durable store: samples, the events that announce their labels, and learners' reports."""

import time
import uuid
from collections.abc import Sequence
from importlib import resources
from typing import Any, Literal, NamedTuple

from redis import Redis

from dualnet.errors import NotFoundError, SetupError
from dualnet.schemas import FastStatus, Labeled, Reply, Served, SlowStatus, Status, StreamStatus

FORMAT = 1

META = "dualnet:meta"
ALL = "dualnet:samples"
UNLABELED = "dualnet:unlabeled"
EVENTS = "dualnet:events"
REPORTS = "dualnet:reports"
SAMPLE = "dualnet:sample:"

Outcome = Literal["accepted", "duplicate", "conflict", "full"]


class Incoming(NamedTuple):
    id: str
    digest: str
    """Of the image as it was posted."""
    image: bytes
    label: str | None = None
    task: str | None = None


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
        self._redis.hsetnx(META, "format", FORMAT)
        self._redis.hsetnx(META, "id", uuid.uuid4().hex)
        stored_format, id = self._redis.hmget(META, "format", "id")
        if int(stored_format) > FORMAT:
            raise SetupError("The samples were stored by a newer dualnet. Upgrade this one.")
        return str(id.decode())

    def add(
        self, samples: Sequence[Incoming], max_labeled: int, max_unlabeled: int
    ) -> tuple[list[Outcome], int]:
        """What became of each sample, and the last event."""
        values = [value or "" for sample in samples for value in sample]
        reply: Any = self._add(
            keys=[META, ALL, UNLABELED, EVENTS],
            args=[SAMPLE, max_labeled, max_unlabeled, time.time(), *values],
        )
        event, outcomes = reply
        return [outcome.decode() for outcome in outcomes], event

    def images(self, ids: Sequence[str]) -> list[bytes]:
        images = [image for (image,) in self._fields(ids, "image")]
        if None in images:
            raise NotFoundError(f"No stored sample has the id {ids[images.index(None)]!r}.")
        return images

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
        ]
        return samples, _number(events[-1][0])

    def announce_labels(self) -> int:
        """Repeat every label for a model that starts afresh. Return the event to follow from."""
        before: Any = self._announce(keys=[META, ALL, UNLABELED, EVENTS])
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
