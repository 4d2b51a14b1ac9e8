"""The durable store as people browse it."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from dualnet.names import Metadata
from dualnet.schemas import GivenLabel, Named, SamplePage, StoredSample
from dualnet.stores.layout import ProjectRedis, read_fields
from dualnet.tags import counted, tags_in

FIELDS = ("digest", "label", "task", "stored_at", "confirmed", "history", "name", "metadata", "box")
SCANNED_AT_ONCE = 1000


class Filter(NamedTuple):
    name: str | None = None
    """The whole of it, or its last parts."""
    metadata: Metadata | None = None
    """A number matches its text, as a CSV's numbers are text."""
    since: float | None = None
    until: float | None = None

    def admits(self, name: bytes | None, metadata: bytes | None, stored_at: bytes | None) -> bool:
        if self.name and not f"/{(name or b'').decode()}".endswith(f"/{self.name}"):
            return False
        time = float(stored_at or 0)  # Format 1 has none, and is older than all that do.
        if time < (self.since or 0) or (self.until is not None and time > self.until):
            return False
        has = json.loads(metadata) if metadata and self.metadata else {}
        return all(_text(has.get(key)) == _text(it) for key, it in (self.metadata or {}).items())


EVERY_SAMPLE = Filter()


class Catalogue:
    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis
        self._keys = redis.layout

    def classes(self) -> dict[str, int]:
        return counted(self.labels())

    def labels_with(self, name: str) -> list[str]:
        """The class itself, or each set of tags that has it."""
        if self._redis.exists(self._keys.members + name):
            return [name]
        return [label for label in self.labels() if name in tags_in(label)]

    def labels(self) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for name, size in self._redis.hgetall(self._keys.classes).items():
            sizes[name.decode().partition("\n")[0]] += int(size)
        return dict(sorted(sizes.items()))

    def count_labels(self, since: float, until: float) -> tuple[int, float | None]:
        """How many labels were given or confirmed in a span, and when the last of them was."""
        reads = self._redis.pipeline().zcount(self._keys.labeled, since, until)
        count, last = reads.zrevrangebyscore(self._keys.labeled, until, since, 0, 1, True).execute()
        kept = self._confirmed(since, until)
        times = [*(time for _, time in last), *kept.values()]
        return count + len(kept), max(times, default=None)

    def _confirmed(self, since: float, until: float) -> dict[str, float]:
        """When the labels from before a span were confirmed in it, by id."""
        found = self._redis.zrangebyscore(self._keys.confirmations, since, until, withscores=True)
        given = self._redis.zmscore(self._keys.labeled, [id for id, _ in found]) if found else []
        return {
            id.decode(): at for (id, at), time in zip(found, given, strict=True) if time < since
        }

    def givers(self, since: float, until: float) -> dict[str, int]:
        """How many of a span's labels each person gave. An empty name stands for no name."""
        ids = [id.decode() for id in self._redis.zrangebyscore(self._keys.labeled, since, until)]
        counts: Counter[str] = Counter()
        for start in range(0, len(ids), SCANNED_AT_ONCE):
            rows = read_fields(self._redis, ids[start : start + SCANNED_AT_ONCE], "history")
            counts.update("".join(json.loads(history)[-1][2:3]) for (history,) in rows if history)
        confirmers = read_fields(self._redis, list(self._confirmed(since, until)), "confirmer")
        counts.update((by or b"").decode() for (by,) in confirmers)
        return dict(counts.most_common())

    def name_now(self, name: str) -> str | None:
        """That of the class which has the name, or else of the last one that had it."""
        if self.size_of(name):
            return name
        renames = json.loads(self._redis.hget(self._keys.meta, "renames") or "[]")
        last = max((at for at, (old, *_) in enumerate(renames) if old == name), default=0)
        for old, new, *_ in renames[last:]:
            name = new if name == old else name
        return name if self.size_of(name) else None

    def size_of(self, name: str) -> int:
        return sum(self._redis.zcard(self._keys.members + each) for each in self.labels_with(name))

    def describe(self, ids: Sequence[str]) -> list[StoredSample]:
        """Those of the samples that are stored."""
        rows = read_fields(self._redis, ids, *FIELDS)
        return [_sample(id, *row[1:]) for id, row in zip(ids, rows, strict=True) if row[0]]

    def digests(self, ids: Sequence[str]) -> list[str | None]:
        """Of the samples' images, as they were posted."""
        return [digest and digest.decode() for (digest,) in read_fields(self._redis, ids, "digest")]

    def unlabeled(self, ids: Sequence[str]) -> list[str]:
        """Those of the samples that are stored, and have no label."""
        places = self._redis.zmscore(self._keys.unlabeled, ids) if ids else []
        return [id for id, place in zip(ids, places, strict=True) if place is not None]

    def to_confirm(self, ids: Sequence[str]) -> list[str]:
        """Not those that were declined, or drawn for an audit, which a mere nod would flatter."""
        rows = read_fields(self._redis, ids, "declined", "audited")
        return [id for id, marks in zip(ids, rows, strict=True) if not any(marks)]

    def add_names(self, samples: Iterable[Named]) -> None:
        """The learners know only ids."""
        samples = list(samples)
        rows = read_fields(self._redis, [each.id for each in samples], "name", "metadata")
        for each, (name, metadata) in zip(samples, rows, strict=True):
            each.name, each.metadata = name and name.decode(), json.loads(metadata or "{}")

    def page(
        self,
        limit: int,
        cursor: int | None = None,
        label: str | None = None,
        unlabeled: bool = False,
        oldest_first: bool = False,
        wanted: Filter = EVERY_SAMPLE,
    ) -> SamplePage:
        """A cursor is a position and no count, so changes between pages skip no sample."""
        keys = [self._keys.unlabeled if unlabeled else self._keys.all]
        if label:
            keys = [self._keys.members + each for each in self.labels_with(label)]
        if wanted == EVERY_SAMPLE:
            found = self._range(keys, cursor, limit + 1, oldest_first)
            total = sum(map(self._redis.zcard, keys))
        else:
            matches = self._matches(keys, cursor, oldest_first, wanted)
            found = list(itertools.islice(matches, limit + 1))
            # Counting reads every sample, so only the first page does.
            total = len(found) + sum(1 for _ in matches) if cursor is None else None
        return SamplePage(
            samples=self.describe([id for id, _ in found[:limit]]),
            total=total,
            next=found[limit - 1][1] if len(found) > limit else None,
        )

    def _range(
        self, keys: Sequence[str], after: int | None, count: int, rising: bool
    ) -> list[tuple[str, int]]:
        start, end = ("-inf", "+inf") if rising else ("+inf", "-inf")
        start = start if after is None else f"({after}"
        span = {"byscore": True, "offset": 0, "num": count, "withscores": True}
        each = (self._redis.zrange(key, start, end, desc=not rising, **span) for key in keys)
        found = sorted(itertools.chain(*each), key=lambda pair: pair[1], reverse=not rising)
        return [(id.decode(), int(position)) for id, position in found[:count]]

    def _matches(
        self, keys: Sequence[str], after: int | None, rising: bool, wanted: Filter
    ) -> Iterator[tuple[str, int]]:
        while some := self._range(keys, after, SCANNED_AT_ONCE, rising):
            rows = read_fields(self._redis, [id for id, _ in some], "name", "metadata", "stored_at")
            yield from (each for each, row in zip(some, rows, strict=True) if wanted.admits(*row))
            after = some[-1][1]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _given(label: str, time: Any, by: str = "", restored_at: Any = None) -> GivenLabel:
    first = time if restored_at else None
    return GivenLabel(label=label or None, time=restored_at or time, by=by or None, given_at=first)


def _sample(
    id: str,
    label: Any,
    task: Any,
    stored_at: Any,
    confirmed: Any,
    history: Any,
    name: Any,
    metadata: Any,
    box: Any,
) -> StoredSample:
    given = [_given(*each) for each in json.loads(history or "[]")]
    return StoredSample(
        id=id,
        name=name,
        metadata=json.loads(metadata or "{}"),
        label=label,
        task=task,
        stored_at=stored_at and float(stored_at),
        labeled_at=given[-1].given_at or given[-1].time if label else None,
        confirmed=bool(label and confirmed),
        history=given,
        box=box and json.loads(box),
    )
