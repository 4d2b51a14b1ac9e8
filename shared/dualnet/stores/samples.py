"""The durable store as the learners use it: samples, the events about labels, and their reports."""

import itertools
import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from dualnet.errors import SetupError
from dualnet.files.formats import FORMAT, refuse_newer
from dualnet.names import digest_of
from dualnet.schemas import Acceptance, FastStatus, Served, SlowStatus, Status, StreamStatus
from dualnet.schemas.messages import Changes, Labeled
from dualnet.schemas.reply import Reply
from dualnet.stores.layout import SCANNED, Bounds, ProjectRedis, arrivals, read_fields, run_script

PROCESS = uuid.uuid4().hex
PAGE = 200
LOSS_SECONDS = 24 * 3600
"""For so long, the status tells that Redis has lost writes."""


class Drawn(NamedTuple):
    ids: list[str]
    labels: list[str | None]


class Position(NamedTuple):
    """How far a store has come. Neither of its counts ever falls, unless Redis loses writes."""

    store_id: str
    event: int
    arrival: int


class SampleStore:
    """Events are numbered from 1 with no gaps, and say only which samples' labels changed."""

    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis  # Its annotations do not tell sync replies from async ones.
        self._keys, self.events = redis.layout, redis.layout.events

    def identify(self) -> str:
        """Name this store, so that no model gets another's samples."""
        if self._redis.exists(self._keys.restoring):
            raise SetupError("`dualnet restore` was interrupted here. Run it again.")
        self._redis.hsetnx(self._keys.meta, "format", FORMAT)
        self._redis.hsetnx(self._keys.meta, "id", uuid.uuid4().hex)
        stored_format, id = self._redis.hmget(self._keys.meta, "format", "id")
        refuse_newer(int(stored_format), "The sample store")
        return str(id.decode())

    def draw(
        self,
        count: int,
        newest: int = 0,
        is_hidden: Callable[[str, int], bool] = lambda *_: False,
        wanted: Sequence[str] = (),
    ) -> Drawn:
        """Up to `count` different samples, labelled or not: the newest, the wanted, any others.

        `is_hidden` is given a sample's id and its last event. It then comes with no label.
        """
        latest = self._redis.zrange(self._keys.all, -min(newest, count), -1) if newest else []
        in_order = [
            *latest,
            *map(str.encode, wanted),
            *self._redis.zrandmember(self._keys.all, count),
        ]
        ids = [id.decode() for id in dict.fromkeys(in_order)]
        drawn, rows = Drawn([], []), read_fields(self._redis, ids, "digest", "label", "event")
        for id, (digest, label, event) in zip(ids, rows, strict=True):
            if digest and len(drawn.ids) < count:  # It may have been dropped meanwhile.
                drawn.ids.append(id)
                is_shown = label and not is_hidden(id, int(event))
                drawn.labels.append(label.decode() if is_shown else None)
        return drawn

    def unlabeled(self, newest: int) -> dict[int, str]:
        """Ids by their place, which tells apart two images that had one id. Oldest first."""
        found = self._redis.zrange(self._keys.unlabeled, -newest, -1, withscores=True)
        return {int(place): id.decode() for id, place in found}

    def mark_audited(self, ids: Sequence[str]) -> None:
        run_script(self._redis, "audit", Bounds(), *ids)

    def images_of(self, ids: Sequence[str]) -> dict[str, str]:
        """The names that these samples' images will have once they are labelled."""
        times = read_fields(self._redis, ids, "stored_at")
        return {
            id: Labeled(id, "", stored_at=(at or b"").decode()).image
            for id, (at,) in zip(ids, times, strict=True)
        }

    def follow(self, after: int, count: int) -> tuple[Changes, int]:
        """The samples of the next events as they stand now, and the last of those events."""
        streams = self._redis.xread({self.events: after}, count)
        if not streams:
            return Changes(), after
        [(_, events)] = streams
        only_renamed: dict[str, bool] = {}
        for _, fields in events:
            # Format 1 has a single `id`.
            for id in json.loads(fields[b"ids"]) if b"ids" in fields else [fields[b"id"].decode()]:
                only_renamed[id] = only_renamed.get(id, True) and b"renamed" in fields
        found = self._labeled(list(only_renamed))
        samples = [each._replace(renamed=only_renamed[each.id]) for each, _ in found.values()]
        removed = [id for id in only_renamed if id not in found]
        renames = [tuple(json.loads(each[b"renamed"])) for _, each in events if b"renamed" in each]
        last, fields = events[-1]
        return Changes(samples, removed, renames, fields.get(b"at", b"").decode()), _number(last)

    def labeled_after(self, arrival: int, event: int) -> list[tuple[int, Labeled | None]]:
        """The next samples by arrival. None stands for one with no label as old as the event."""
        page = arrivals(self._redis, arrival, PAGE)
        found = self._labeled([id for id, _ in page])
        old = {id: sample for id, (sample, its_event) in found.items() if its_event <= event}
        return [(at, old.get(id)) for id, at in page]

    def announce_labels(self, only: Iterable[str] | None = None) -> int:
        """Repeat every label, or these samples', for a model. Return the event to follow from."""
        before, ids = self.last_event(), iter(self._all_ids() if only is None else only)
        while some := list(itertools.islice(ids, SCANNED)):
            run_script(self._redis, "announce", Bounds(), *some)
        return before

    def position(self) -> Position:
        id, *counts = self._redis.hmget(self._keys.meta, "id", "event", "arrival")
        return Position((id or b"").decode(), *(int(each or 0) for each in counts))

    def has_lost(self, event: int, stamp: str) -> bool:
        """Whether the store has gone back to before this event, because Redis lost writes."""
        reads = self._redis.pipeline().hget(self._keys.meta, "event")
        last, found = reads.xrange(self._keys.events, event, event).execute()
        is_other = stamp and any(each.get(b"at") != stamp.encode() for _, each in found)
        return int(last or 0) < event or bool(is_other)

    def note_loss(self) -> None:
        self._redis.hset(self._keys.meta, "lost at", time.time())

    def _all_ids(self) -> Iterator[str]:
        after = 0
        while page := arrivals(self._redis, after):
            yield from (id for id, _ in page)
            after = page[-1][1]

    def _labeled(self, ids: Sequence[str]) -> dict[str, tuple[Labeled, int]]:
        """Those of the samples that have a label, each with its last event."""
        rows = read_fields(
            self._redis, ids, "label", "task", "labels", "stored_at", "late", "event", "audited"
        )
        found = {}
        for id, row in zip(ids, rows, strict=True):
            label, task, labels, stored_at, late, event, audited = row
            if label is not None:
                stored_at = (stored_at or b"").decode()  # Format 1 has none.
                known = label.decode(), task and task.decode(), int(labels) > 1, stored_at
                found[id] = (
                    Labeled(id, *known, late=bool(late), audited=bool(audited)),
                    int(event or 0),
                )
        return found

    def without_label(self, ids: Sequence[str]) -> list[str]:
        rows = read_fields(self._redis, ids, "label")
        return [id for id, (label,) in zip(ids, rows, strict=True) if label is None]

    def last_event(self) -> int:
        return int(self._redis.hget(self._keys.meta, "event") or 0)

    def served(self) -> Served:
        return Served.model_validate_json(self._redis.hget(self._keys.reports, "served") or "{}")

    def acceptance(self) -> Acceptance:
        return Acceptance.model_validate_json(
            self._redis.hget(self._keys.reports, "acceptance") or "{}"
        )

    def has_trimmed_after(self, event: int) -> bool:
        oldest = self._redis.xrange(self._keys.events, count=1)
        return event < (_number(oldest[0][0]) - 1 if oldest else self.last_event())

    def trim_events(self, through: int) -> None:
        """The last of them stays, for `has_lost`."""
        self._redis.xtrim(self._keys.events, minid=through, approximate=False)

    def count(self, what: Literal["epoch", "start"]) -> int:
        """Take the next number from a counter that outlives every process."""
        return int(self._redis.hincrby(self._keys.meta, what, 1))

    def count_process(self, learner: Literal["slow", "fast"]) -> int:
        """How many processes have run the learner, with this one."""
        field = f"{learner} process"
        is_new = self._redis.hget(self._keys.meta, field) != PROCESS.encode()
        writes = self._redis.pipeline().hset(self._keys.meta, field, PROCESS)
        return int(writes.hincrby(self._keys.meta, f"{field}es", int(is_new)).execute()[-1])

    def pause_slow_learner(self, paused: bool) -> None:
        self._redis.hset(self._keys.meta, "paused", int(paused))

    def is_slow_learner_paused(self) -> bool:
        return bool(int(self._redis.hget(self._keys.meta, "paused") or 0))

    def report(self, **reports: Reply) -> None:
        """Record a learner's part of the status: `slow`, or `fast`, `served` and `acceptance`."""
        mapping = {name: report.model_dump_json() for name, report in reports.items()}
        self._redis.hset(self._keys.reports, mapping=mapping)

    def status(self) -> Status:
        reads = (
            self._redis.pipeline()
            .zcard(self._keys.all)
            .zcard(self._keys.unlabeled)
            .hmget(self._keys.meta, "event", "paused", "lost at", "id", "restored at")
        )
        total, unlabeled, meta, reports = reads.hgetall(self._keys.reports).execute()
        event, paused, lost_at, id, restored_at = meta
        served = Served.model_validate_json(reports.get(b"served", "{}"))
        slow = SlowStatus.model_validate_json(reports.get(b"slow", "{}"))
        slow.paused = bool(int(paused or 0))
        unread, is_recent = (
            int(event or 0) - served.event,
            time.time() - float(lost_at or 0) < LOSS_SECONDS,
        )
        pending = max(0, unread) + served.lag
        return Status(
            store=digest_of(repr((id, restored_at, lost_at)).encode()),
            stream=StreamStatus(labeled=total - unlabeled, unlabeled=unlabeled, pending=pending),
            slow=slow,
            fast=FastStatus.model_validate_json(reports.get(b"fast", "{}")),
            settled=served.fitted and not unread and not pending,
            writes_lost_at=float(lost_at) if is_recent else None,
            **served.model_dump(exclude={"event", "lag", "fitted"}),
        )


def _number(stream_id: bytes) -> int:
    return int(stream_id.removesuffix(b"-0"))
