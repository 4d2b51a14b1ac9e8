"""One camera's dealings with one project."""

import contextlib
import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence

from dualnet.client import Client
from dualnet.errors import DualnetError, ServiceError, UnavailableError
from dualnet.images import encode
from dualnet.images.decoding import range_for
from dualnet.images.frames import cut
from dualnet.regions import WHOLE
from dualnet.runtime.interval import Interval
from dualnet.schemas import Briefing, Prediction, RegionState
from dualnet.schemas.cameras import Box, Reason
from dualnet.schemas.messages import SMALL_REQUEST
from dualnet_camera.budget import Look
from dualnet_camera.feeds.feed import Frame
from dualnet_camera.feeds.still import Still

REPORT_SECONDS, FRAME_SECONDS = 1, 5
REPORT_PATIENCE, PREDICT_PATIENCE, FILM_PATIENCE = 3, 10, 120
FRAME_SIDE = 480
MOST_UNSENT = 1000
VERDICTS = "pass", "review", "fail"
BAD_FRAME = 413, 422

log = logging.getLogger(__name__)

Connect = Callable[..., Client]
"""Takes a project and a `patience`."""


class Link:
    """`sync` does all that may wait, so that a slow store never delays a look."""

    def __init__(
        self, camera: str, project: str, connect: Connect, is_live: bool, is_counted: bool
    ) -> None:
        self.project, self._camera, self.is_counted = project, camera, is_counted
        self.classes: Sequence[str] | None = None
        """Those to count, if the regions are counted or the project has tags."""
        self._asker = connect(project, patience=PREDICT_PATIENCE if is_live else FILM_PATIENCE)
        self._reporter = connect(project, patience=REPORT_PATIENCE if is_live else FILM_PATIENCE)
        self.briefing = Briefing(revision=None, drawn={}, side=None, pixel_range=None)
        """While reports fail it has no revision, so each look asks, and notices an outage."""
        self._states: Sequence[RegionState] = ()
        self._frame: Frame | None = None
        self._unsent: deque[tuple[Look, str, Reason]] = deque(maxlen=MOST_UNSENT)
        self._news = threading.Event()
        self._reporting = Interval(REPORT_SECONDS, at_once=True)
        self._showing = Interval(FRAME_SECONDS)

    def predict(self, images: Sequence[bytes]) -> list[Prediction]:
        """In requests small enough to go ahead of the service's bulk work."""
        parts = (images[at : at + SMALL_REQUEST] for at in range(0, len(images), SMALL_REQUEST))
        return [it for part in parts for it in self._asker.predict(part, top_k=1, heatmap=True)]

    def predict_boxes(self, frame: bytes, boxes: Sequence[Box]) -> list[Prediction]:
        return self._asker.predict_boxes(frame, boxes, top_k=1, heatmap=True).predictions

    def keep(self, look: Look, source: str, reason: Reason) -> None:
        self._unsent.append((look, source, reason))

    def note(self, states: Sequence[RegionState], frame: Frame | None, is_news: bool) -> None:
        self._states, self._frame = states, frame
        if is_news:
            self._news.set()

    def run(self) -> None:
        complaint = None
        while True:
            self._news.wait(REPORT_SECONDS)
            try:
                self.sync()
                complaint = None
            except UnavailableError:
                pass  # The regions' states tell of it.
            except ServiceError as error:
                if complaint != (complaint := str(error)):
                    log.warning("%s: frames wait to be stored. %s", self._camera, error)

    def sync(self, is_news: bool = False) -> None:
        """Reports go on while many frames are being stored."""
        self._report_if_due(is_news)
        for _ in range(len(self._unsent)):
            self._store_oldest()
            self._report_if_due()

    def _report_if_due(self, is_news: bool = False) -> None:
        if is_news := is_news or self._news.is_set():
            self._news.clear()
        if self._reporting.due() or is_news:
            self._report(with_frame=self._showing.due() or is_news)

    def _report(self, with_frame: bool) -> None:
        image = None
        if with_frame and (frame := self._frame):
            image = encode(cut(frame.image(self.briefing.pixel_range), WHOLE, FRAME_SIDE))
        try:
            briefing = self._reporter.cameras.report(self._camera, self._states, image)
            if self.classes is None or briefing.revision != self.briefing.revision:
                self.classes = self._classes(briefing)
            self.briefing = briefing
            if with_frame and not briefing.pixel_range:
                self._offer_scale()
        except DualnetError:
            self.briefing = self.briefing.model_copy(update={"revision": None})
            raise

    def _offer_scale(self) -> None:
        """The service gets only 8-bit cuts, so it cannot take its scale from deep frames itself."""
        if isinstance(frame := self._frame, Still) and (found := range_for([frame.decode.file])):
            with contextlib.suppress(ServiceError):  # Another camera may have been first.
                self._reporter.change_settings(pixel_range=found)

    def _classes(self, briefing: Briefing) -> Sequence[str] | None:
        if not self.is_counted and not briefing.multi_label:
            return None
        return VERDICTS if briefing.inspects else list(self._reporter.classes())

    def _store_oldest(self) -> None:
        look, source, reason = unsent = self._unsent.popleft()
        try:
            self._reporter.history.keep(look.image, look.answer, look.time, source, reason)
        except DualnetError as error:
            if not (isinstance(error, ServiceError) and error.status in BAD_FRAME):
                self._unsent.appendleft(unsent)
                raise
            log.warning("A frame of %s was not stored. %s", source, error)
