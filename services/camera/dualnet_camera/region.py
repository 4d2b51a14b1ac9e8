"""One part of a camera's picture: its last answer, its state and its budget."""

from collections.abc import Sequence
from datetime import UTC, datetime

from PIL import Image

from dualnet.images import encode
from dualnet.images.frames import Thumbnail, cut
from dualnet.schemas import RegionState
from dualnet.schemas.cameras import Box
from dualnet_camera.budget import Budget, Look
from dualnet_camera.link import Link
from dualnet_camera.states import Change, Hold


class Region:
    def __init__(
        self, camera: str, name: str, box: Box, link: Link, hold: float, budget: int
    ) -> None:
        self.name, self.box, self.link = name, box, link
        self.source = f"{camera}/{name}" if name else camera
        self.hold, self.budget = Hold(hold), Budget(budget)
        self.look: Look | None = None
        self.jump = 0
        """The gap between that look's picture and the one before."""
        self.trouble: str | None = None
        self.change: Change | None = None
        """The last that was announced."""
        self.changed_at: datetime | None = None
        self.asked_under: str | None = None
        """The revision that the service last told of, which may lag behind its answers'."""

    def cut(self, frame: Image.Image) -> Image.Image:
        return cut(frame, self.box, self.link.briefing.side)

    def needs_answer(self, thumbnail: Thumbnail) -> bool:
        """The picture is compared with the last that was predicted, so slow changes add up."""
        revision = self.link.briefing.revision
        if not self.look or not revision or thumbnail.differs(self.look.thumbnail):
            return True
        return revision not in (self.asked_under, self.look.answer.revision)

    def state(self) -> RegionState:
        said = self.change.model_dump(include={"label", "kind"}) if self.change else {}
        is_current = self.look and not self.hold.candidate and not self.trouble
        confidence = self.look.answer.confidence if self.look and is_current else None
        return RegionState(
            name=self.name,
            box=self.box,
            confidence=confidence,
            since=self.changed_at,
            trouble=self.trouble,
            **said,
        )


def look_at(frame: Image.Image, regions: Sequence[Region], link: Link) -> None:
    """Bring the answers of one project's regions up to date."""
    time, revision, asking = datetime.now(UTC), link.briefing.revision, []
    for region in regions:
        if region.needs_answer(thumbnail := Thumbnail(image := region.cut(frame))):
            asking.append((region, encode(image), thumbnail))
    answers = link.predict([image for _, image, _ in asking]) if asking else []
    for (region, data, thumbnail), answer in zip(asking, answers, strict=True):
        region.jump = thumbnail.gap(region.look.thumbnail) if region.look else 0
        region.look, region.asked_under = Look(data, thumbnail, answer, time), revision
