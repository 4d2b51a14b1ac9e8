"""The teacher's features, which the slow learner computes once and the fast learner guesses by."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from dualnet.schemas.messages import Seen
from dualnet.stores.layout import ProjectRedis
from dualnet.training.taught import MOST_UNLABELED, choose, drawn, quota_of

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
        """Those to look at first, in order."""
        pool = self._pool()
        labels, reads = self._redis.hkeys(self._keys.classes), self._redis.pipeline()
        for label in labels:
            reads.zrange(self._keys.members.encode() + label, -WINDOW * quota_of(labels, pool), -1)
        return self._stored([id.decode() for id in choose(reads.execute(), pool)])

    def others(self, labeled: int) -> list[Seen]:
        """Those for careful answers: so many of the newest labelled samples, and the pool."""
        newest = self._redis.zrange(self._keys.labeled, 0, labeled - 1, desc=True)
        pool = self._pool()
        return self._stored([id.decode() for id in (*newest, *drawn(pool, len(pool)))])

    def of(self, ids: Sequence[str]) -> dict[str, bytes]:
        """The features that it has of these samples, by id."""
        return {sample.id: each for sample, each in self.get(self._stored(ids)).items()}

    def unseen(self, ids: Sequence[str]) -> list[Seen]:
        found = self.get(stored := self._stored(ids))
        return [each for each in stored if each not in found]

    def of_unlabeled(self) -> tuple[dict[str, bytes], int]:
        """The features of the chosen unlabelled samples by id, and how many have none yet."""
        chosen = self._stored([id.decode() for id in drawn(self._pool(), MOST_UNLABELED)])
        found = self.get(chosen)
        return {sample.id: each for sample, each in found.items()}, len(chosen) - len(found)

    def count(self) -> int:
        return int(self._redis.hlen(self._keys.teacher))

    def seen(self) -> set[Seen]:
        fields = (field.decode().split(" ", 1) for field in self._redis.hkeys(self._keys.teacher))
        return {Seen(int(arrival), id) for arrival, id in fields}

    def still_stored(self, samples: Collection[Seen]) -> set[Seen]:
        return set(self._stored([each.id for each in samples])).intersection(samples)

    def still_labeled(self, samples: Collection[Seen]) -> set[Seen]:
        stored = list(self.still_stored(samples))
        times = self._redis.zmscore(self._keys.labeled, [it.id for it in stored]) if stored else []
        return {each for each, at in zip(stored, times, strict=True) if at}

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


def _field(sample: Seen) -> str:
    return f"{sample.arrival} {sample.id}"
