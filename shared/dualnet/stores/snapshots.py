"""The volatile store: the newest φ₀, S, F and served backbone, each with one writer."""

import json
from typing import Any, Literal

import safetensors.torch
from redis import Redis

from dualnet.exchange import SharedWeights, Snapshot, Stamp, Weights
from dualnet.finite import require_finite

CHUNK_BYTES = 2**20
"""One large value would hold up Redis's other clients."""

Name = Literal["base", "slow", "fast", "served"]


class SnapshotBoard:
    """A snapshot is a hash of chunks and a manifest. None always means absent, never zero."""

    def __init__(self, redis: Redis, store_id: str) -> None:
        self._redis: Any = redis
        self._prefix = f"dualnet:snapshot:{store_id}:"

    def publish(self, name: Name, snapshot: Snapshot) -> None:
        weights = {key: value.cpu().contiguous() for key, value in snapshot.weights.items()}
        require_finite(weights.values())
        data = memoryview(safetensors.torch.save(weights))
        starts = range(0, len(data), CHUNK_BYTES)
        draft = f"{self._prefix}{name}:draft"
        self._redis.unlink(draft)
        for index, start in enumerate(starts):
            self._redis.hset(draft, index, data[start : start + CHUNK_BYTES])
        self._redis.hset(draft, "manifest", json.dumps([snapshot.stamp, len(starts)]))
        self._redis.rename(draft, self._prefix + name)

    def clear(self) -> None:
        for key in self._redis.scan_iter(f"{self._prefix}*"):
            self._redis.unlink(key)

    def stamp(self, name: Name) -> Stamp | None:
        manifest = self._manifest(name)
        return manifest and manifest[0]

    def fetch(self, name: Name) -> Snapshot | None:
        if (manifest := self._manifest(name)) is None:
            return None
        stamp, count = manifest
        chunks = [self._redis.hget(self._prefix + name, index) for index in range(count)]
        if None in chunks or self._manifest(name) != manifest:  # Replaced while being read.
            return None
        return Snapshot(stamp, safetensors.torch.load(b"".join(chunks)))

    def _manifest(self, name: Name) -> tuple[Stamp, int] | None:
        key = self._prefix + name
        manifest, fields = self._redis.pipeline().hget(key, "manifest").hlen(key).execute()
        if manifest is None:
            return None
        stamp, chunks = json.loads(manifest)
        return (Stamp(*stamp), chunks) if fields == chunks + 1 else None


class Link:
    """Keeps one learner's weights in step with the other's through the board."""

    def __init__(self, board: SnapshotBoard, shared: SharedWeights, own: Name, start: int) -> None:
        self.counter = 0
        self._board, self._shared, self._start = board, shared, start
        self._own = own
        self._other: Name = "fast" if own == "slow" else "slow"
        self._published_steps = 0
        self._served: Stamp | None = None

    def exchange(self, steps: int) -> bool:
        """Publish if there is something new or the board lost it. True if weights came in."""
        board, shared = self._board, self._shared
        if self._own == "fast" and board.stamp("base") != shared.base.stamp:
            board.publish("base", shared.base)
        if steps and (steps != self._published_steps or board.stamp(self._own) is None):
            self.counter += 1
            stamp = Stamp(shared.epoch, self._start, self.counter)
            board.publish(self._own, Snapshot(stamp, shared.own_sum()))
            self._published_steps = steps
        latest = board.stamp(self._other)
        snapshot = board.fetch(self._other) if latest and shared.is_news(latest) else None
        return snapshot is not None and shared.receive(snapshot)

    def publish_served(self, version: int, weights: Weights) -> None:
        stamp = Stamp(self._shared.epoch, self._start, version)
        if self._board.stamp("served") != stamp:
            self._board.publish("served", Snapshot(stamp, weights))

    def fetch_served(self) -> Weights | None:
        """None unless they have changed since the last call."""
        latest = self._board.stamp("served")
        if latest is None or latest == self._served or latest.epoch != self._shared.epoch:
            return None
        if (snapshot := self._board.fetch("served")) is None:
            return None
        self._served = snapshot.stamp
        return snapshot.weights
