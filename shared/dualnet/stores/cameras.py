"""What each camera's watcher reported last, and the regions that people have drawn."""

import json
from collections import defaultdict
from typing import Any

from dualnet.schemas import Camera
from dualnet.schemas.cameras import Box
from dualnet.stores.layout import ProjectRedis

MOST_CAMERAS = 200
MOST_REGIONS = 1000
KEEP_EVERY_SECONDS = 60


class CameraStore:
    """Reports and frames are volatile, as a watcher sends them again every few seconds.

    One report a minute is durable, so that a camera which has stopped is listed after a restart.
    """

    def __init__(self, durable: ProjectRedis, volatile: ProjectRedis) -> None:
        self._durable: Any = durable
        self._volatile: Any = volatile
        self._keys = durable.layout

    def report(self, camera: Camera, frame: bytes | None) -> None:
        """With no frame, the last one stays."""
        writes = self._volatile.pipeline()
        if frame:
            writes.hset(self._keys.frames, camera.name, frame)
        elif last := self._volatile.hget(self._keys.cameras, camera.name):
            camera.frame_at = Camera.model_validate_json(last).frame_at
        writes.hset(self._keys.cameras, camera.name, camera.model_dump_json())
        if writes.set(self._kept_key(camera.name), 1, nx=True, ex=KEEP_EVERY_SECONDS).execute()[-1]:
            self._keep(camera)

    def _keep(self, camera: Camera) -> None:
        key, report = self._keys.known_cameras, camera.model_dump_json(exclude={"frame_at"})
        writes = self._durable.pipeline().hset(key, camera.name, report)
        if writes.hlen(key).execute()[-1] > MOST_CAMERAS:
            self._drop(min(self.cameras(), key=lambda each: each.heard_at).name)

    def cameras(self) -> list[Camera]:
        known = self._durable.hgetall(self._keys.known_cameras)
        reports = known | self._volatile.hgetall(self._keys.cameras)
        found = map(Camera.model_validate_json, reports.values())
        return sorted(found, key=lambda each: each.name)

    def frame(self, camera: str) -> bytes | None:
        frame: bytes | None = self._volatile.hget(self._keys.frames, camera)
        return frame

    def drawn(self) -> defaultdict[str, dict[str, Box]]:
        """By camera, and then by region."""
        boxes: defaultdict[str, dict[str, Box]] = defaultdict(dict)
        for field, box in sorted(self._durable.hgetall(self._keys.regions).items()):
            camera, _, region = field.decode().partition("/")
            boxes[camera][region] = tuple(json.loads(box))
        return boxes

    def draw(self, camera: str, region: str, box: Box | None) -> bool:
        """None takes the drawn box away. False means that there are too many."""
        key, field = self._keys.regions, f"{camera}/{region}"
        if box is None:
            self._durable.hdel(key, field)
        elif self._durable.hexists(key, field) or self._durable.hlen(key) < MOST_REGIONS:
            self._durable.hset(key, field, json.dumps(box))
        else:
            return False
        return True

    def forget(self, camera: str) -> bool:
        """Whether there was anything to forget."""
        regions = self.drawn()[camera]
        for region in regions:
            self.draw(camera, region, None)
        return self._drop(camera) or bool(regions)

    def _drop(self, camera: str) -> bool:
        writes = self._volatile.pipeline().hdel(self._keys.frames, camera)
        writes.hdel(self._keys.cameras, camera).delete(self._kept_key(camera)).execute()
        return bool(self._durable.hdel(self._keys.known_cameras, camera))

    def _kept_key(self, camera: str) -> str:
        """It exists for a minute after the camera's report was made durable."""
        return f"{self._keys.known_cameras}:{camera}"
