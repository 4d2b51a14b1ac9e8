"""The volatile store's log of the served model: a whole one, and then each change to it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from redis import RedisError

from dualnet.stores.layout import ProjectRedis

PART_BYTES = 2**20
"""A large value would hold up Redis."""
PARTS_AT_ONCE = 32
LEASE_SECONDS = 3
KEPT_REPORTS = 20
"""Of the answers that replicas gave, for the drift monitor."""


class Position(NamedTuple):
    """It only grows, even when Redis has lost the log."""

    start: int = 0
    """The writer's number."""
    part: int = 0

    def __str__(self) -> str:
        return f"{self.start}-{self.part}"


class Head(NamedTuple):
    """Of the newest update."""

    position: Position
    epoch: int
    event: int


class Update(NamedTuple):
    position: Position
    is_whole: bool
    data: bytes


class _Log:
    def __init__(self, redis: ProjectRedis, store_id: str) -> None:
        self._redis: Any = redis
        self._parts, self._head, self._lease, self._answers = (
            redis.layout.volatile(store_id) + name
            for name in ("log", "log-head", "log-lease", "answers")
        )


class LogWriter(_Log):
    def __init__(self, redis: ProjectRedis, store_id: str, start: int) -> None:
        super().__init__(redis, store_id)
        self.position = Position(start)

    def head(self) -> Head | None:
        return _parse(text) if (text := self._redis.get(self._head)) else None

    def append(self, data: bytes, is_whole: bool, epoch: int, event: int) -> None:
        """A whole model begins the log anew."""
        if is_whole:
            self._redis.unlink(self._parts)
        for offset in range(0, len(data), PART_BYTES):
            self.position = position = self.position._replace(part=self.position.part + 1)
            is_last, begins = offset + PART_BYTES >= len(data), is_whole and not offset
            part = {"data": data[offset : offset + PART_BYTES], "offset": offset}
            part |= {"whole": int(is_whole), "last": int(is_last)}
            writes = self._redis.pipeline()
            writes.xadd(self._parts, part, str(position), nomkstream=not begins)
            if is_last:
                writes.set(self._head, f"{position.start} {position.part} {epoch} {event}")
            if not writes.execute()[0]:
                raise RedisError("The log of the served model is lost.")

    def vouch(self) -> None:
        """For `LEASE_SECONDS`, replicas may take the log for current."""
        self._redis.set(self._lease, 1, ex=LEASE_SECONDS)

    def clear(self) -> None:
        self._redis.unlink(self._lease, self._head, self._parts, self._answers)

    def take_answers(self) -> list[bytes]:
        return list(self._redis.lpop(self._answers, KEPT_REPORTS) or [])


class LogReader(_Log):
    def __init__(self, redis: ProjectRedis, store_id: str) -> None:
        super().__init__(redis, store_id)
        self.rewind()

    def vouched_for(self) -> Position | None:
        """The newest position, unless the writer may have changes that it cannot write."""
        head, lease = self._redis.mget(self._head, self._lease)
        return _parse(head).position if head and lease else None

    def rewind(self) -> None:
        self._read, self._so_far = Position(), list[bytes]()

    @property
    def awaited(self) -> tuple[str, Position]:
        """The stream, and how far it has been read."""
        return self._parts, self._read

    def read(self) -> Iterator[Update]:
        """The updates that the next parts complete."""
        streams = self._redis.xread({self._parts: str(self._read)}, PARTS_AT_ONCE)
        for id, part in streams[0][1] if streams else ():
            self._read = Position(*map(int, id.split(b"-")))
            if not int(part[b"offset"]):  # Its writer may have died within the update before.
                self._so_far = []
            self._so_far.append(part[b"data"])
            if int(part[b"last"]):
                data, self._so_far = b"".join(self._so_far), []
                yield Update(self._read, bool(int(part[b"whole"])), data)

    def add_answers(self, data: bytes) -> None:
        writes = self._redis.pipeline().rpush(self._answers, data)
        writes.ltrim(self._answers, -KEPT_REPORTS, -1).execute()


def _parse(head: bytes) -> Head:
    start, part, epoch, event = map(int, head.split())
    return Head(Position(start, part), epoch, event)
