"""The kept predictions: what the model answered, when, and for which camera."""

import itertools
import json
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from dualnet.inspection import places
from dualnet.names import digest_of
from dualnet.schemas import KeptPrediction, KeptPredictions
from dualnet.schemas.inspection import ANY_DEFECT
from dualnet.stores.layout import SCANNED, Bounds, ProjectRedis, read_fields, run_script
from dualnet.tags import shown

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
    id: str | None = None
    name: str | None = None
    """The whole of it, or its last parts."""
    verdict: str | None = None
    unknown: bool | None = None

    def admits(self, kept: KeptPrediction) -> bool:
        is_its = not self.source or f"{kept.source or ''}/".startswith(f"{self.source}/")
        is_named = not self.name or f"/{kept.name or ''}".endswith(f"/{self.name}")
        equal = ("id", "verdict", "unknown")
        return (
            is_its
            and is_named
            and self.label in (None, kept.label, *(kept.labels or ()))
            and all(getattr(self, it) in (None, getattr(kept, it)) for it in equal)
        )


class History:
    """An inspected or a numbered part has its answers, with their maps, in its own record too."""

    def __init__(
        self,
        redis: ProjectRedis,
        most: int,
        days: float | None,
        collect: Callable[[], object] = lambda: None,
        good_classes: Container[str] = (),
    ) -> None:
        """`collect` removes the files of frames that have expired."""
        self._redis: Any = redis
        self._keys, self._most, self._days = redis.layout, most, days
        self._collect, self._good_classes = collect, good_classes

    def add(self, predictions: Iterable[KeptPrediction], numbered: Container[str] = ()) -> None:
        """One with the time, source and image of an earlier one counts once.

        So does one for a `numbered` id under the same revision, which makes a retry harmless.
        """
        writes = self._redis.pipeline()
        for each in predictions:
            if self._most and (each.verdict or each.id in numbered):
                noted = each.id, _record(each), int(each.id in numbered)
                each = KeptPrediction.model_validate_json(
                    run_script(self._redis, "answer", Bounds(), *noted)[0]
                )
            cursor, record = _cursor(each), _record(each.model_copy(update={"heatmap": None}))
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

    def page(
        self, search: Search, limit: int, cursor: str | None = None, maps: bool = False
    ) -> KeptPredictions:
        self.expire()
        matches = filter(search.admits, self._newest_first(search, cursor))
        found = list(itertools.islice(matches, limit + 1))
        if maps:
            self._add_maps(found[:limit])
        return KeptPredictions(
            predictions=self.with_labels(found[:limit]),
            next=_cursor(found[limit - 1]) if len(found) > limit else None,
        )

    def with_labels(self, predictions: Sequence[KeptPrediction]) -> list[KeptPrediction]:
        rows = read_fields(self._redis, [each.id for each in predictions], "digest", "label")
        for each, (digest, label) in zip(predictions, rows, strict=True):
            each.stored, each.given_label = bool(digest), label and shown(label.decode())
        return list(predictions)

    def _add_maps(self, predictions: Sequence[KeptPrediction]) -> None:
        for each, own in zip(predictions, self._own([it.id for it in predictions]), strict=True):
            if kept := own.get(_cursor(each)):
                each.heatmap = kept.heatmap and places.enlarged(kept.heatmap)

    def _own(self, ids: Sequence[str]) -> list[dict[str, KeptPrediction]]:
        """The answers in each sample's record, by cursor."""
        rows = (json.loads(it or "[]") for (it,) in read_fields(self._redis, ids, "answers"))
        return [
            {_cursor(it): it for it in map(KeptPrediction.model_validate_json, row)} for row in rows
        ]

    def _newest_first(self, search: Search, cursor: str | None) -> Iterator[KeptPrediction]:
        renames = json.loads(self._redis.hget(self._keys.meta, "renames") or "[]")
        since = max(search.since or 0, time.time() - self._days * DAY_SECONDS if self._days else 0)
        newest = "~" if search.until is None else f"{_stamp(search.until)}~"
        before, oldest = min(newest, cursor or "~"), _stamp(since)
        if own := self._own([search.id])[0] if search.id else {}:
            wanted = (at for at in sorted(own, reverse=True) if oldest <= at < before)
            found = (own[at].model_copy(update={"heatmap": None}) for at in wanted)
        for kept in found if own else self._listed(before, oldest):
            for old, new, renamed_at, *_ in renames:
                if new and float(renamed_at) > kept.time.timestamp():
                    kept.label = new if kept.label == old else kept.label
                    if kept.labels:
                        kept.labels = list(
                            dict.fromkeys(new if it == old else it for it in kept.labels)
                        )
            if kept.verdict == "fail" and kept.label in self._good_classes:  # As format 3 has it.
                kept.label = ANY_DEFECT
            yield kept

    def _listed(self, before: str, oldest: str) -> Iterator[KeptPrediction]:
        key = self._keys.predictions
        while some := self._redis.zrevrangebylex(key, f"({before}", f"[{oldest}", 0, SCANNED):
            for member in some:
                before, _, record = member.decode().partition(" ")
                yield KeptPrediction.model_validate_json(record)


def _record(kept: KeptPrediction) -> str:
    return kept.model_dump_json(exclude={"stored", "given_label", "careful_label"})


def _cursor(kept: KeptPrediction) -> str:
    return f"{_stamp(kept.time.timestamp())}-{digest_of(f'{kept.id} {kept.source}'.encode())[:12]}"


def _stamp(seconds: float) -> str:
    return f"{min(max(0, round(seconds * 1e6)), 10**TIME_DIGITS - 1):0{TIME_DIGITS}}"
