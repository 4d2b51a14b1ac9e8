"""The kept predictions: what the model answered, when, and for which camera."""

import itertools
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from dualnet.names import digest_of
from dualnet.schemas import KeptPrediction, KeptPredictions
from dualnet.stores.layout import SCANNED, Bounds, ProjectRedis, read_fields, run_script

DAY_SECONDS = 24 * 3600
TIME_DIGITS = 17
"""Of microseconds since 1970."""
CURSOR = r"^\d{17}-[0-9a-f]{12}$"


class Search(NamedTuple):
    since: float | None = None
    until: float | None = None
    label: str | None = None
    source: str | None = None
    """A camera's name takes in all its regions."""

    def admits(self, kept: KeptPrediction) -> bool:
        is_its = not self.source or f"{kept.source or ''}/".startswith(f"{self.source}/")
        return is_its and self.label in (None, kept.label)


class History:
    def __init__(
        self,
        redis: ProjectRedis,
        most: int,
        days: float | None,
        collect: Callable[[], object] = lambda: None,
    ) -> None:
        """`collect` removes the files of frames that have expired."""
        self._redis: Any = redis
        self._keys, self._most, self._days = redis.layout, most, days
        self._collect = collect

    def add(self, predictions: Iterable[KeptPrediction]) -> None:
        """One with the time, source and image of an earlier one replaces that."""
        writes = self._redis.pipeline()
        for each in predictions:
            cursor = _cursor(each)
            record = each.model_dump_json(exclude={"stored", "given_label"})
            writes.zremrangebylex(self._keys.predictions, f"[{cursor} ", f"({cursor}!")
            writes.zadd(self._keys.predictions, {f"{cursor} {record}": 0})
        writes.zremrangebyrank(self._keys.predictions, 0, -self._most - 1).execute()
        self.expire()

    def expire(self) -> None:
        if self._days:
            oldest = time.time() - self._days * DAY_SECONDS
            self._redis.zremrangebylex(self._keys.predictions, "-", f"({_stamp(oldest)}")
            if run_script(self._redis, "expire", Bounds(), oldest)[0]:
                self._collect()

    def page(self, search: Search, limit: int, cursor: str | None = None) -> KeptPredictions:
        self.expire()
        matches = filter(search.admits, self._newest_first(search, cursor))
        found = list(itertools.islice(matches, limit + 1))
        return KeptPredictions(
            predictions=self.with_labels(found[:limit]),
            next=_cursor(found[limit - 1]) if len(found) > limit else None,
        )

    def with_labels(self, predictions: Sequence[KeptPrediction]) -> list[KeptPrediction]:
        rows = read_fields(self._redis, [each.id for each in predictions], "digest", "label")
        for each, (digest, label) in zip(predictions, rows, strict=True):
            each.stored, each.given_label = bool(digest), label and label.decode()
        return list(predictions)

    def _newest_first(self, search: Search, cursor: str | None) -> Iterator[KeptPrediction]:
        renames = json.loads(self._redis.hget(self._keys.meta, "renames") or "[]")
        newest = "~" if search.until is None else f"{_stamp(search.until)}~"
        before, oldest = min(newest, cursor or "~"), f"[{_stamp(search.since or 0)}"
        key = self._keys.predictions
        while some := self._redis.zrevrangebylex(key, f"({before}", oldest, 0, SCANNED):
            for member in some:
                before, _, record = member.decode().partition(" ")
                kept = KeptPrediction.model_validate_json(record)
                for old, new, renamed_at, *_ in renames:
                    if new and old == kept.label and float(renamed_at) > kept.time.timestamp():
                        kept.label = new
                yield kept


def _cursor(kept: KeptPrediction) -> str:
    return f"{_stamp(kept.time.timestamp())}-{digest_of(f'{kept.id} {kept.source}'.encode())[:12]}"


def _stamp(seconds: float) -> str:
    return f"{min(max(0, round(seconds * 1e6)), 10**TIME_DIGITS - 1):0{TIME_DIGITS}}"
