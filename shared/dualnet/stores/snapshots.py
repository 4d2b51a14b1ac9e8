"""The volatile store: the newest φ₀, S, F and served backbone, each with one writer."""

import json
import math
from typing import Any, Literal, NamedTuple

import torch

from dualnet.files.state_file import from_raw, to_raw
from dualnet.stores.layout import ProjectRedis, unlink_all
from dualnet.training.augment import Distortable
from dualnet.training.exchange import SharedWeights, Snapshot, Stamp, Weights
from dualnet.training.finite_guard import require_finite

CHUNK_NUMBERS = 262_000
"""Just within a 1 MiB block. A large value would hold up Redis, and this process's threads."""

Name = Literal["base", "slow", "fast", "served"]


class _Manifest(NamedTuple):
    stamp: Stamp
    shapes: dict[str, list[int]]


class HeldOut(NamedTuple):
    """The samples that one model holds out, of those that it had heard of by the event."""

    epoch: int
    event: int
    ids: list[str]


class SnapshotBoard:
    """A snapshot is a hash of chunks and a manifest. None always means absent, never zero."""

    def __init__(self, redis: ProjectRedis, store_id: str) -> None:
        self._redis: Any = redis
        self._prefix = redis.layout.volatile(store_id)

    def publish(self, name: Name, snapshot: Snapshot) -> None:
        numbers = torch.cat([each.detach().flatten() for each in snapshot.weights.values()]).cpu()
        require_finite([numbers])
        draft = f"{self._prefix}{name}:draft"
        self._redis.unlink(draft)
        for index, chunk in enumerate(chunks := numbers.float().split(CHUNK_NUMBERS)):
            self._redis.hset(draft, index, to_raw(chunk))
        shapes = {key: list(value.shape) for key, value in snapshot.weights.items()}
        self._redis.hset(draft, "manifest", json.dumps([snapshot.stamp, len(chunks), shapes]))
        self._redis.rename(draft, self._prefix + name)

    def clear(self) -> None:
        unlink_all(self._redis, self._prefix)

    def withdraw(self, *names: Name) -> None:
        self._redis.unlink(*(self._prefix + name for name in names))

    def stamp(self, name: Name) -> Stamp | None:
        manifest = self._manifest(name)
        return manifest and manifest.stamp

    def fetch(self, name: Name) -> Snapshot | None:
        if (manifest := self._manifest(name)) is None:
            return None
        sizes = [math.prod(shape) for shape in manifest.shapes.values()]
        numbers = torch.empty(sum(sizes))
        for index, chunk in enumerate(numbers.split(CHUNK_NUMBERS)):
            data = self._redis.hget(self._prefix + name, index)
            if len(data or b"") != chunk.nbytes:
                return None
            chunk.copy_(from_raw(data, torch.float))
        if self._manifest(name) != manifest:  # Replaced while being read.
            return None
        parts = zip(manifest.shapes.items(), numbers.split(sizes), strict=True)
        return Snapshot(manifest.stamp, {key: part.view(shape) for (key, shape), part in parts})

    def publish_held_out(self, held_out: HeldOut) -> None:
        self._redis.set(f"{self._prefix}held-out", json.dumps(held_out))

    def has_held_out(self) -> bool:
        return bool(self._redis.exists(f"{self._prefix}held-out"))

    def fetch_held_out(self) -> HeldOut | None:
        text = self._redis.get(f"{self._prefix}held-out")
        return HeldOut(*json.loads(text)) if text else None

    def publish_distortable(self, labels: Distortable) -> None:
        self._redis.set(f"{self._prefix}distortable", json.dumps(labels, default=list))

    def fetch_distortable(self) -> Distortable:
        labels = json.loads(self._redis.get(f"{self._prefix}distortable") or "null")
        return None if labels is None else frozenset(labels)

    def _manifest(self, name: Name) -> _Manifest | None:
        key = self._prefix + name
        manifest, fields = self._redis.pipeline().hget(key, "manifest").hlen(key).execute()
        if manifest is None:
            return None
        stamp, chunks, shapes = json.loads(manifest)
        return _Manifest(Stamp(*stamp), shapes) if fields == chunks + 1 else None


class Link:
    """Keeps one learner's weights in step with the other's through the board."""

    def __init__(
        self, board: SnapshotBoard, shared: SharedWeights, own: Name, start: int, counter: int = 0
    ) -> None:
        self.counter = counter
        self.shared, self._board, self._start = shared, board, start
        self._own = own
        self._other: Name = "fast" if own == "slow" else "slow"
        self._published_steps = 0
        self._served: Stamp | None = None

    def exchange(self, steps: int) -> bool:
        """Publish if there is something new or the board lost it. True if weights came in."""
        board, shared = self._board, self.shared
        if self._own == "fast":
            self.publish_base()
        if steps and (steps != self._published_steps or board.stamp(self._own) is None):
            self.counter += 1
            stamp = Stamp(shared.epoch, self._start, self.counter)
            board.publish(self._own, Snapshot(stamp, shared.own_sum()))
            self._published_steps = steps
        latest = board.stamp(self._other)
        snapshot = board.fetch(self._other) if latest and shared.is_news(latest) else None
        return snapshot is not None and shared.receive(snapshot)

    def withdraw(self) -> None:
        """Free the board of what this learner wrote. The next exchange publishes it again."""
        self._board.withdraw(*(("fast", "base", "served") if self._own == "fast" else ("slow",)))

    def publish_base(self) -> None:
        if self._board.stamp("base") != self.shared.base.stamp:
            self._board.publish("base", self.shared.base)

    def publish_served(self, version: int, weights: Weights) -> None:
        stamp = Stamp(self.shared.epoch, self._start, version)
        if self._board.stamp("served") != stamp:
            self._board.publish("served", Snapshot(stamp, weights))

    def fetch_served(self) -> Weights | None:
        """None unless they have changed since the last call."""
        latest = self._board.stamp("served")
        if latest is None or latest == self._served or latest.epoch != self.shared.epoch:
            return None
        if (snapshot := self._board.fetch("served")) is None:
            return None
        self._served = snapshot.stamp
        return snapshot.weights
