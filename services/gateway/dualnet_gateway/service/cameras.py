"""What watchers and people tell one another about cameras. Each call waits for Redis."""

from datetime import UTC, datetime, timedelta

from dualnet.errors import ConflictError, InputError, NotFoundError
from dualnet.images import small_copy
from dualnet.schemas import Briefing, Camera, RegionState
from dualnet.schemas.cameras import Box
from dualnet.settings import LearnerSettings
from dualnet.stores.cameras import MOST_REGIONS, CameraStore
from dualnet.stores.history import History
from dualnet.stores.samples import SampleStore

SILENCE = timedelta(seconds=15)
FRAME_SIDE = 720
REPORT_BYTES = 2**18


class Cameras:
    def __init__(
        self, store: CameraStore, samples: SampleStore, history: History, settings: LearnerSettings
    ) -> None:
        self._store, self._samples = store, samples
        self._history, self._settings = history, settings

    def report(self, name: str, regions: list[RegionState], frame: bytes | None) -> Briefing:
        now, settings = datetime.now(UTC), self._settings
        camera = Camera(name=name, regions=regions, heard_at=now, frame_at=now if frame else None)
        if len(camera.model_dump_json().encode()) > REPORT_BYTES:
            raise InputError(
                f"A camera's regions and their states take {REPORT_BYTES} bytes at most."
            )
        self._store.report(camera, frame and small_copy(frame, FRAME_SIDE))
        self._history.expire()
        return Briefing(
            revision=self._samples.served().revision,
            drawn=self._store.drawn()[name],
            side=None if settings.least_scale else settings.side_to_store,
            pixel_range=settings.pixel_range,
            multi_label=settings.multi_label,
            inspects=bool(settings.good_classes),
        )

    def all(self) -> list[Camera]:
        cameras, drawn = self._store.cameras(), self._store.drawn()
        for each in cameras:
            each.drawn, each.watched = drawn[each.name], datetime.now(UTC) - each.heard_at < SILENCE
        return cameras

    def frame(self, name: str) -> bytes:
        if not (frame := self._store.frame(name)):
            raise NotFoundError(f"No camera with the name {name!r} has sent a frame.")
        return frame

    def draw(self, name: str, region: str, box: Box | None) -> Camera:
        self._find(name)
        if not self._store.draw(name, region, box):
            raise ConflictError(f"A project has {MOST_REGIONS} drawn regions at most.")
        return self._find(name)

    def forget(self, name: str) -> None:
        if not self._store.forget(name):
            raise _no_camera(name)

    def _find(self, name: str) -> Camera:
        for camera in self.all():
            if camera.name == name:
                return camera
        raise _no_camera(name)


def _no_camera(name: str) -> NotFoundError:
    return NotFoundError(f"No camera has the name {name!r}. Start `dualnet watch` for it.")
