"""Turns one camera's frames into changes of its regions' states."""

import functools
import logging
import time
import uuid
from collections import deque
from collections.abc import Callable, Container, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Protocol

from PIL import Image

from dualnet.errors import DualnetError, UnavailableError
from dualnet.images import PixelRange
from dualnet.images.frames import NOISE_LEVELS, Thumbnail
from dualnet_camera.config import CameraConfig, RegionConfig
from dualnet_camera.feeds.feed import FRAMES_A_LOOK, Frame
from dualnet_camera.link import Connect, Link
from dualnet_camera.region import Region, look_at
from dualnet_camera.states import OFFLINE, Change, State

FRAMES_KEPT = 3 * FRAMES_A_LOOK
NO_SERVICE = "The service does not answer."

log = logging.getLogger(__name__)

Pictures = Callable[[int, PixelRange | None], Image.Image]
"""Gives a frame by its position, and converts each once for all regions."""


class Output(Protocol):
    """No call may wait for the network."""

    def announce(self, change: Change) -> None: ...

    def withdraw(self, source: str) -> None:
        """The region is no more."""


class Camera:
    def __init__(
        self, name: str, config: CameraConfig, connect: Connect, outputs: Sequence[Output]
    ) -> None:
        self.name, self.config, self._outputs = name, config, outputs
        self._is_live = not config.is_film
        projects = dict.fromkeys(it.project or config.project for it in config.regions.values())
        self.links = {each: Link(name, each, connect, self._is_live) for each in projects}
        self._regions: dict[str, Region] = {}
        self._looked_at: float | None = None
        self._before: Sequence[Frame] = ()
        """A look may have met an odd frame, and missed a change that began before it."""
        self._looks: deque[float] = deque(maxlen=FRAMES_KEPT)

    @property
    def due(self) -> float:
        """The time of the next frame to look at."""
        if self._looked_at is None:
            return 0
        holds = (each.hold.due for each in self._regions.values())
        return min([self._looked_at + self.config.every, *holds])

    def look(self, frames: Sequence[Frame]) -> None:
        """At the last of the frames that have come since the look before."""
        self._follow_drawings()
        frames = [*self._before, *frames][-FRAMES_KEPT:]
        pictures: Pictures = functools.cache(lambda at, pixel_range: frames[at].image(pixel_range))
        at = self._looked_at = frames[-1].at
        for link in self.links.values():
            regions = self._regions_of(link)
            try:
                look_at(pictures(-1, link.briefing.pixel_range), regions, link)
            except DualnetError as error:
                if not self._is_live:
                    raise
                trouble = NO_SERVICE if isinstance(error, UnavailableError) else str(error)
                changes = [self._miss(each, trouble, at) for each in regions]
            else:
                changes = [self._see(each, frames, pictures) for each in regions]
            link.note([each.state() for each in regions], frames[-1], any(changes))
        self._looks.append(at)
        is_in_doubt = any(each.hold.candidate for each in self._regions.values())
        self._before = frames if is_in_doubt else frames[-FRAMES_A_LOOK - 1 :]

    def miss(self, trouble: str, since: float) -> None:
        """The camera gives no frame."""
        self._follow_drawings()
        self._looked_at, self._before = None, ()
        for link in self.links.values():
            changes = [self._miss(each, trouble, since) for each in self._regions_of(link)]
            link.note([each.state() for each in self._regions_of(link)], None, any(changes))

    def finish(self) -> None:
        """A video that is shorter than the hold time still gets a first state."""
        for region in self._regions.values():
            if region.hold.state is None and region.hold.settle():
                self._announce(region, self._looked_at or 0)
        for link in self.links.values():
            link.note([each.state() for each in self._regions_of(link)], None, is_news=True)
            link.sync()

    def _see(self, region: Region, frames: Sequence[Frame], pictures: Pictures) -> bool:
        look, at, region.trouble = region.look, frames[-1].at, None
        assert look is not None
        began = partial(_first_alike, region, look.thumbnail, frames, pictures, self._looks)
        if is_change := region.hold.see(State.of(look.answer), at, began):
            self._announce(region, at)
        if reason := region.budget.spend(look, at, is_change):
            region.link.keep(look, region.source, reason)
        return is_change

    def _miss(self, region: Region, trouble: str, since: float) -> bool:
        now, region.look, region.trouble = time.monotonic(), None, trouble[:1000]
        if is_change := region.hold.see(OFFLINE, now, lambda: since):
            self._announce(region, now)
        return is_change

    def _announce(self, region: Region, at: float) -> None:
        state, since = region.hold.state, region.hold.since
        assert state is not None
        answer = region.look.answer if region.look else None
        age = (time.monotonic() if self._is_live else at) - since
        region.changed_at = datetime.now(UTC) - timedelta(seconds=age)
        region.change = Change(
            id=uuid.uuid4().hex,
            source=region.source,
            camera=self.name,
            region=region.name,
            project=region.link.project,
            label=state.label,
            kind=state.kind,
            previous=region.change.label if region.change else None,
            confidence=answer.confidence if answer else None,
            at=round(region.changed_at.timestamp() if self._is_live else since, 3),
            best=answer.label if answer else None,
            score=answer.defect.score if answer and answer.defect else None,
            revision=answer.revision if answer else None,
            trouble=region.trouble,
        )
        for output in self._outputs:
            output.announce(region.change)

    def _regions_of(self, link: Link) -> list[Region]:
        return [each for each in self._regions.values() if each.link is link]

    def _follow_drawings(self) -> None:
        """A box drawn in a project's console replaces the configured one, or adds a region."""
        config, wanted = self.config, dict(self.config.regions)
        for project, link in self.links.items():
            for name, box in link.briefing.drawn.items():
                own = wanted.get(name, RegionConfig(project=project))
                if (own.project or config.project) == project:
                    wanted[name] = own.model_copy(update={"box": box})
        for name in self._regions.keys() - wanted.keys():
            for output in self._outputs:
                output.withdraw(self._regions[name].source)
            del self._regions[name]
        for name, own in wanted.items():
            link, region = self.links[own.project or config.project], self._regions.get(name)
            if region and (region.box, region.link) == (own.box, link):
                continue
            hold = config.hold if own.hold is None else own.hold
            region = region or Region(self.name, name, own.box, link, hold, config.budget)
            self._regions[name], region.box, region.link, region.look = region, own.box, link, None
            if name in link.briefing.drawn:
                box_text = ",".join(f"{side:g}" for side in own.box)
                log.info("%s takes the region %s, as drawn in the console", region.source, box_text)


def _first_alike(
    region: Region,
    seen: Thumbnail,
    frames: Sequence[Frame],
    pictures: Pictures,
    looks: Container[float],
) -> float:
    """When the region came to look as it does in the last frame, bar one brief odd frame since.

    An earlier look at that same picture ends the search, as the hold has already judged it.
    """
    first, pixel_range, may_skip = len(frames) - 1, region.link.briefing.pixel_range, True
    # After a large change, a codec takes several frames to fill in the detail.
    tolerance = max(NOISE_LEVELS, region.jump / 4)
    for at in reversed(range(first)):
        if seen.gap(Thumbnail(region.cut(pictures(at, pixel_range)))) <= tolerance:
            if frames[at].at in looks:
                break
            first = at
        elif may_skip and region.hold.is_brief(frames[first].at - frames[at].at):
            may_skip = False
        else:
            break
    return frames[first].at
