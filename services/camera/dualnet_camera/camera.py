"""Turns one camera's frames into changes of its regions' states."""

import functools
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Container, Sequence
from functools import partial

from PIL import Image

from dualnet.errors import DualnetError, UnavailableError
from dualnet.images import PixelRange
from dualnet.images.frames import NOISE_LEVELS, Thumbnail
from dualnet_camera.config import CameraConfig, RegionConfig
from dualnet_camera.counts import Tally
from dualnet_camera.feeds.feed import FRAMES_A_LOOK, Frame
from dualnet_camera.link import Connect, Link
from dualnet_camera.outputs import Output
from dualnet_camera.region import Region, look_at
from dualnet_camera.states import FAILED, OFFLINE, State

FRAMES_KEPT = 3 * FRAMES_A_LOOK
FRESH_SECONDS = 3
"""At least. An answer that takes longer says nothing of the present."""
NO_SERVICE = "The service does not answer."
TOO_SLOW = "The service takes over {:g} s to answer. If that is usual, raise --every or --hold."

log = logging.getLogger(__name__)

Pictures = Callable[[int, PixelRange | None], Image.Image]
"""Gives a frame by its position, and converts each once for all regions."""


class Camera:
    """One thread calls `look` and `miss`. Another calls `expire`, while the first one waits."""

    def __init__(
        self, name: str, config: CameraConfig, connect: Connect, outputs: Sequence[Output]
    ) -> None:
        self.name, self.config, self._outputs = name, config, outputs
        self._is_live = not config.is_film
        projects = dict.fromkeys(it.project or config.project for it in config.regions.values())
        self.links = {it: Link(name, it, connect, self._is_live, config.count) for it in projects}
        self._regions: dict[str, Region] = {}
        self._looked_at: float | None = None
        self._before: Sequence[Frame] = ()
        """A look may have met an odd frame, and missed a change that began before it."""
        self._looks: deque[float] = deque(maxlen=FRAMES_KEPT)
        self._fresh_seconds = max(FRESH_SECONDS, config.every + config.hold)
        self._asked_at: float | None = None
        self._lock = threading.RLock()

    @property
    def due(self) -> float:
        """The time of the next frame to look at."""
        if self._looked_at is None:
            return 0
        holds = (each.hold.due for each in self._regions.values())
        return min([self._looked_at + self.config.every, *holds])

    @property
    def is_in_doubt(self) -> bool:
        return any(each.hold.candidate for each in self._regions.values())

    def look(self, frames: Sequence[Frame]) -> None:
        """At the last of the frames that have come since the look before."""
        self._follow_drawings()
        frames = [*self._before, *frames][-FRAMES_KEPT:]
        pictures: Pictures = functools.cache(lambda at, pixel_range: frames[at].image(pixel_range))
        at = self._looked_at = frames[-1].at
        self._asked_at = time.monotonic() if self._is_live else None
        troubles = {link: self._ask(link, pictures) for link in self.links.values()}
        with self._lock:
            is_late, self._asked_at = self.expire(), None
            changed = []
            for region in self._regions.values():
                if trouble := troubles[region.link]:
                    changed += [region] * self._miss(region, trouble, at)
                elif not is_late:
                    changed += [region] * self._see(region, frames, pictures)
            self._tell(changed, frames[-1], at)
        self._looks.append(at)
        self._before = frames if self.is_in_doubt else frames[-FRAMES_A_LOOK - 1 :]
        if is_late:
            self._looked_at, self._before = None, ()

    def miss(self, trouble: str, since: float) -> None:
        """The camera gives no frame."""
        self._follow_drawings()
        with self._lock:
            self._looked_at, self._asked_at, self._before = None, None, ()
            self._tell([it for it in self._regions.values() if self._miss(it, trouble, since)])

    def expire(self) -> bool:
        """Take the states offline if the look under way is late, and say whether it is."""
        with self._lock:
            since = self._asked_at
            if since is None or time.monotonic() - since < self._fresh_seconds:
                return False
            trouble = TOO_SLOW.format(self._fresh_seconds)
            if not any(each.hold.state or each.trouble for each in self._regions.values()):
                log.warning("%s has no state yet. %s", self.name, trouble)
            for region in self._regions.values():
                region.trouble = region.trouble or trouble
            stale = (each for each in self._regions.values() if each.hold.state)
            self._tell([each for each in stale if each.hold.force(OFFLINE, since)])
            return True

    def finish(self) -> None:
        """A video that is shorter than the hold time still gets a first state."""
        fresh = [it for it in self._regions.values() if not it.hold.state and it.hold.settle()]
        self._tell(fresh, at=self._looked_at or 0)
        for link in self.links.values():
            link.sync(is_news=True)

    def _ask(self, link: Link, pictures: Pictures) -> str | None:
        """Returns the trouble, if there is any."""
        try:
            look_at(pictures(-1, link.briefing.pixel_range), self._regions_of(link), link)
        except DualnetError as error:
            if not self._is_live:
                raise
            return NO_SERVICE if isinstance(error, UnavailableError) else str(error)
        return None

    def _see(self, region: Region, frames: Sequence[Frame], pictures: Pictures) -> bool:
        look, at, region.trouble = region.look, frames[-1].at, None
        assert look is not None
        state = State.of(look.answer, is_counted=self.config.count)
        began = partial(_first_alike, region, look.thumbnail, frames, pictures, self._looks)
        if state == FAILED:  # Or a part that soon moves on would go by under the last one's `pass`.
            is_change = region.hold.force(state, at)
        else:
            is_change = region.hold.see(state, at, began)
        if reason := region.budget.spend(look, at, is_change):
            region.link.keep(look, region.source, reason)
        return is_change

    def _miss(self, region: Region, trouble: str, since: float) -> bool:
        region.look, region.trouble = None, trouble[:1000]
        return region.hold.see(OFFLINE, time.monotonic(), lambda: since)

    def _tell(self, changed: Sequence[Region], frame: Frame | None = None, at: float = 0) -> None:
        counted = (link for link in self.links.values() if link.classes is not None)
        tallies = {link.project: self._tally(link) for link in counted}
        for region in changed:
            tally = tallies.get(region.link.project)
            change = region.note_change(
                None if self._is_live else at, tally.counts if tally else None
            )
            for output in self._outputs:
                output.announce(change)
        for output in self._outputs:
            output.sum_up([each.source for each in self._regions.values()], tallies)
        for link in self.links.values():
            is_news = any(each.link is link for each in changed)
            link.note([each.state() for each in self._regions_of(link)], frame, is_news)

    def _tally(self, link: Link) -> Tally:
        regions = self._regions_of(link)
        unknown = sum(look.answer.unknown for each in regions if (look := each.look))
        return Tally.of(link.classes or (), [each.hold.state for each in regions], unknown)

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
