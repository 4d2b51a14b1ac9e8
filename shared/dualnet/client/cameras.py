"""The client's calls about cameras, and about the answers that were kept."""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from dualnet.client.http import Connection, segment, span
from dualnet.client.inputs import ImageLike
from dualnet.client.items import image_item
from dualnet.schemas import (
    Briefing,
    Camera,
    Cameras,
    KeptPrediction,
    KeptPredictions,
    Prediction,
    RegionState,
    Verdict,
)
from dualnet.schemas.cameras import Box, Reason


class HistoryCalls:
    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    def list(
        self,
        since: datetime | None = None,
        until: datetime | None = None,
        *,
        label: str | None = None,
        source: str | None = None,
        id: str | None = None,
        name: str | None = None,
        verdict: Verdict | None = None,
        unknown: bool | None = None,
        heatmap: bool = False,
    ) -> Iterator[KeptPrediction]:
        """Newest first, a page at a time. A time with no zone is local."""
        query: dict[str, Any] = {"label": label, "source": source, "id": id, "name": name}
        query |= {"verdict": verdict, "unknown": unknown, "heatmap": heatmap, "limit": 1000}
        query |= span(since, until)
        while True:
            page = KeptPredictions.model_validate(self._call("GET", "/predictions", **query))
            yield from page.predictions
            if page.next is None:
                return
            query["cursor"] = page.next

    def keep(
        self,
        image: ImageLike,
        prediction: Prediction,
        time: datetime,
        source: str | None = None,
        reason: Reason | None = None,
    ) -> KeptPrediction:
        """What `predict(store=True)` does, for a caller who decides after seeing the answer."""
        body = {"time": time.astimezone().isoformat(), "source": source, "reason": reason}
        body |= prediction.summary() | image_item(image)
        return KeptPrediction.model_validate(self._call("POST", "/predictions", body))


class CameraCalls:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call

    def list(self) -> list[Camera]:
        return Cameras.model_validate(self._call("GET", "/cameras")).cameras

    def frame(self, camera: str) -> bytes:
        """The last one, whole and shrunk."""
        file = io.BytesIO()
        self._connection.download("GET", f"/cameras/{segment(camera)}/frame", file)
        return file.getvalue()

    def draw(self, camera: str, box: Box | None, region: str = "") -> Camera:
        """Move a region, or add one. None takes the drawn box away."""
        body = {"name": region, "box": box}
        return Camera.model_validate(self._call("PUT", f"/cameras/{segment(camera)}/region", body))

    def forget(self, camera: str) -> None:
        self._connection.remove("DELETE", f"/cameras/{segment(camera)}")

    def report(
        self, camera: str, regions: Sequence[RegionState], frame: ImageLike | None = None
    ) -> Briefing:
        """For a camera's watcher."""
        body = {
            "regions": [each.model_dump(mode="json") for each in regions],
            "frame": None if frame is None else image_item(frame)["image"],
        }
        return Briefing.model_validate(self._call("PUT", f"/cameras/{segment(camera)}", body))
