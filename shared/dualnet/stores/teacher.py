"""The teacher's features, which the slow learner computes once and the fast learner guesses by."""

import heapq
import itertools
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from typing import Any

from dualnet.schemas.messages import Seen
from dualnet.stores.layout import ProjectRedis
from dualnet.training.taught import MOST_IMAGES

MOST_UNLABELED = 2000
WINDOW = 10
"""They are drawn from this many times as many of the newest, so a stream replaces them slowly."""


class TeacherStore:
    def __init__(self, redis: ProjectRedis) -> None:
        self._redis: Any = redis
        self._keys = redis.layout

    def claim(self, teacher: str) -> None:
        """Drop the features of any other teacher."""
        if self.teacher() != teacher:
            self._redis.pipeline().unlink(self._keys.teacher).hset(
                self._keys.meta, "teacher", teacher
            ).execute()

    def teacher(self) -> str:
        return str((self._redis.hget(self._keys.meta, "teacher") or b"").decode())

    def edition(self) -> object:
        """It changes whenever a sample or a label does."""
        return (
            self._redis.pipeline()
            .hmget(self._keys.meta, "arrival", "event")
            .zcard(self._keys.all)
            .execute()
        )

    def chosen(self) -> list[Seen]:
        """Those to look at, in order."""
        pool = self._pool()
        labels, reads = self._redis.hkeys(self._keys.classes), self._redis.pipeline()
        for label in labels:
            reads.zrange(self._keys.members.encode() + label, -WINDOW * _quota(labels, pool), -1)
        return self._stored([id.decode() for id in choose(reads.execute(), pool)])

    def of_unlabeled(self) -> tuple[dict[str, bytes], int]:
        """The features of the chosen unlabelled samples by id, and how many have none yet."""
        chosen = self._stored([id.decode() for id in _drawn(self._pool(), MOST_UNLABELED)])
        found = self.get(chosen)
        return {sample.id: each for sample, each in found.items()}, len(chosen) - len(found)

    def seen(self) -> set[Seen]:
        fields = (field.decode().split(" ", 1) for field in self._redis.hkeys(self._keys.teacher))
        return {Seen(int(arrival), id) for arrival, id in fields}

    def still_stored(self, samples: Collection[Seen]) -> set[Seen]:
        return set(self._stored([each.id for each in samples])).intersection(samples)

    def put(self, features: Mapping[Seen, bytes]) -> None:
        self._redis.hset(
            self._keys.teacher, mapping={_field(at): each for at, each in features.items()}
        )

    def get(self, samples: Sequence[Seen]) -> dict[Seen, bytes]:
        found = self._redis.hmget(self._keys.teacher, list(map(_field, samples))) if samples else []
        return {sample: each for sample, each in zip(samples, found, strict=True) if each}

    def drop(self, samples: Collection[Seen]) -> None:
        if samples:
            self._redis.hdel(self._keys.teacher, *map(_field, samples))

    def _pool(self) -> list[bytes]:
        return list(self._redis.zrange(self._keys.unlabeled, -WINDOW * MOST_UNLABELED, -1))

    def _stored(self, ids: Sequence[str]) -> list[Seen]:
        arrivals = self._redis.zmscore(self._keys.all, ids) if ids else []
        return [Seen(int(at), id) for at, id in zip(arrivals, ids, strict=True) if at]


def choose(classes: Sequence[Iterable[bytes]], pool: Sequence[bytes]) -> list[bytes]:
    """Ids from each class in turn, and then unlabelled ones."""
    in_turn = itertools.zip_longest(*(_drawn(ids, _quota(classes, pool)) for ids in classes))
    labeled = filter(None, itertools.chain.from_iterable(in_turn))
    unlabeled = _drawn(pool, MOST_UNLABELED)
    return [*itertools.islice(labeled, MOST_IMAGES - len(unlabeled)), *unlabeled]


def _quota(classes: Sized, pool: Sized) -> int:
    return max(1, (MOST_IMAGES - min(len(pool), MOST_UNLABELED)) // max(1, len(classes)))


def _drawn(ids: Iterable[bytes], count: int) -> list[bytes]:
    """At random, but the same each time."""
    return heapq.nsmallest(count, ids, key=zlib.crc32)


def _field(sample: Seen) -> str:
    return f"{sample.arrival} {sample.id}"
