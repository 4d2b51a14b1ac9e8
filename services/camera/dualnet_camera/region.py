"""One part of a camera's picture: its last answer, its state and its budget."""

import time
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from PIL import Image

from dualnet.images import encode
from dualnet.images.frames import Thumbnail, cut
from dualnet.schemas import RegionState
from dualnet.schemas.cameras import Box
from dualnet.tags import tags_in
from dualnet_camera.budget import Budget, Look
from dualnet_camera.link import Link
from dualnet_camera.states import Change, Hold


class Region:
    def __init__(
        self, camera: str, name: str, box: Box, link: Link, hold: float, budget: int
    ) -> None:
        self.camera, self.name, self.box, self.link = camera, name, box, link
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

    def needs_answer(self, image: Image.Image, thumbnail: Thumbnail) -> bool:
        """The picture is compared with the last that was predicted, so slow changes add up."""
        revision = self.link.briefing.revision
        if not self.look or not revision or thumbnail.differs(self.look.thumbnail):
            return True
        # A crack is too fine for a thumbnail, so a part never inherits the verdict of the last one.
        if self.look.answer.defect and encode(image) != self.look.image:
            return True
        return revision not in (self.asked_under, self.look.answer.revision)

    def note_change(self, film_time: float | None, counts: dict[str, int] | None) -> Change:
        state, since = self.hold.state, self.hold.since
        assert state is not None
        age = (time.monotonic() if film_time is None else film_time) - since
        self.changed_at = datetime.now(UTC) - timedelta(seconds=age)
        answer = self.look.answer if self.look and state.kind != "offline" else None
        told = {"confidence", "revision", "unknown", "accepted"}
        self.change = Change(
            id=uuid.uuid4().hex,
            source=self.source,
            camera=self.camera,
            region=self.name,
            project=self.link.project,
            label=state.text,
            kind=state.kind,
            previous=self.change.label if self.change else None,
            at=round(self.changed_at.timestamp() if film_time is None else since, 3),
            best=answer.label if answer else None,
            score=answer.defect.score if answer and answer.defect else None,
            trouble=self.trouble,
            tags=tags_in(state.label) if state.kind == "tags" else None,
            counts=counts,
            **(answer.model_dump(include=told) if answer else {"confidence": None}),
        )
        return self.change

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
    now, revision, asking = datetime.now(UTC), link.briefing.revision, []
    for region in regions:
        if region.needs_answer(image := region.cut(frame), thumbnail := Thumbnail(image)):
            asking.append((region, encode(image), thumbnail))
    if not asking:
        return
    # Boxes lose detail that an inspector needs.
    if link.is_counted and link.briefing.side:
        answers = link.predict_boxes(encode(frame), [region.box for region, _, _ in asking])
    else:
        answers = link.predict([image for _, image, _ in asking])
    for (region, data, thumbnail), answer in zip(asking, answers, strict=True):
        region.jump = thumbnail.gap(region.look.thumbnail) if region.look else 0
        region.look, region.asked_under = Look(data, thumbnail, answer, now), revision
