"""The durable store as people browse it."""

import base64
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from redis import Redis

from dualnet.schemas import GivenLabel, SamplePage, StoredSample
from dualnet.stores.layout import ALL, CLASS, CLASSES, LABELED, UNLABELED, read_fields

FIELDS = ("digest", "label", "task", "stored_at", "confirmed", "history")


class Catalogue:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def classes(self) -> dict[str, int]:
        sizes: Counter[str] = Counter()
        for name, size in self._redis.hgetall(CLASSES).items():
            sizes[name.decode().partition("\n")[0]] += int(size)
        return dict(sorted(sizes.items()))

    def count_labels(self, since: float, until: float) -> int:
        return int(self._redis.zcount(LABELED, since, until))

    def describe(self, ids: Sequence[str], images: bool = False) -> list[StoredSample]:
        """Those of the samples that are stored."""
        rows = read_fields(self._redis, ids, *FIELDS, *["image"] * images)
        return [_sample(id, *row[1:]) for id, row in zip(ids, rows, strict=True) if row[0]]

    def page(
        self,
        limit: int,
        cursor: int | None = None,
        label: str | None = None,
        unlabeled: bool = False,
        oldest_first: bool = False,
        images: bool = False,
    ) -> SamplePage:
        """A cursor is a position and no count, so changes between pages skip no sample."""
        key = CLASS + label if label else UNLABELED if unlabeled else ALL
        start, end = ("-inf", "+inf") if oldest_first else ("+inf", "-inf")
        start = start if cursor is None else f"({cursor}"
        span = {"byscore": True, "offset": 0, "num": limit + 1, "withscores": True}
        reads = self._redis.pipeline().zrange(key, start, end, desc=not oldest_first, **span)
        found, total = reads.zcard(key).execute()
        return SamplePage(
            samples=self.describe([id.decode() for id, _ in found[:limit]], images),
            total=total,
            next=int(found[limit - 1][1]) if len(found) > limit else None,
        )


def _sample(
    id: str, label: Any, task: Any, stored_at: Any, confirmed: Any, history: Any, image: Any = None
) -> StoredSample:
    given = [
        GivenLabel(label=name or None, time=time) for name, time in json.loads(history or "[]")
    ]
    return StoredSample(
        id=id,
        label=label,
        task=task,
        stored_at=stored_at and float(stored_at),
        labeled_at=given[-1].time if label else None,
        confirmed=bool(label and confirmed),
        history=given,
        image=image and base64.b64encode(image).decode(),
    )
