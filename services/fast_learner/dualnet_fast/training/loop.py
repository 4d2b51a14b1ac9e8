"""The training thread: steps, trials, and the exchange of weights with the slow learner."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from redis import RedisError

from dualnet.runtime.cpu import RELEASE_SECONDS, release_freed_memory, use_half_the_cores
from dualnet.runtime.idle import IdleWork
from dualnet.runtime.interval import Interval
from dualnet.runtime.paging import PagedOut
from dualnet.settings import LearnerSettings
from dualnet.stores.snapshots import Link
from dualnet_fast.classifier import Classifier

IDLE_SECONDS = 0.1
WAIT_SECONDS = 0.5
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class Training(IdleWork):
    """Between its project's turns, it only keeps the answers current, and takes little memory."""

    def __init__(
        self,
        classifier: Classifier,
        link: Link,
        settings: LearnerSettings,
        is_busy: Callable[[], bool],
        has_turn: Callable[[], bool],
    ) -> None:
        super().__init__(self._train, prepare=use_half_the_cores)
        self.link, self._classifier, self._folder = link, classifier, settings.data_dir
        self._is_busy, self.has_turn = is_busy, has_turn
        self.exchanging = Interval(settings.exchange_seconds, at_once=True)
        self.slow_snapshot_at: datetime | None = None
        self.is_idle = False
        """It has the turn, and nothing to do with it."""
        self._logging, self._releasing = (
            Interval(LOG_SECONDS, at_once=True),
            Interval(RELEASE_SECONDS),
        )
        self._complaining = Interval(LOG_SECONDS, at_once=True)
        self._is_aside = False
        self._paged_out: PagedOut | None = None

    def step_aside(self) -> None:
        self.link.withdraw()
        self._is_aside, self.is_idle = True, False
        tensors = self._classifier.learner.tensors() + self.link.shared.tensors()
        try:
            self._paged_out = PagedOut(tensors, self._folder)
        except OSError as error:
            log.warning("Its training state stays in memory, as the disk failed: %s", error)
        release_freed_memory()

    def _come_back(self) -> None:
        if self._paged_out:
            self._paged_out.bring_back()
        self._paged_out = None
        self.link.publish_base()  # The slow learner waits for this to start.
        self._is_aside = False

    def _wait(self) -> float:
        if not self._is_aside:
            self.step_aside()
        if self._paged_out:
            self._releasing.run(self._paged_out.release)
        return 0 if not self._is_busy() and self._classifier.finish() else WAIT_SECONDS

    def _train(self) -> float:
        if not self.has_turn():
            return self._wait()
        if self._is_aside:
            self._come_back()
        learner = self._classifier.learner
        try:
            self.exchanging.run(self._exchange)
        except (
            RedisError
        ) as error:  # Steps need no snapshot, and the next exchange makes up for it.
            if self._complaining.due():
                log.warning("Cannot exchange weights with the slow learner: %s", error)
        self.is_idle = not self._classifier.train(self._is_busy())
        if self.is_idle:
            return IDLE_SECONDS
        if self._logging.due() and learner.loss is not None:  # Reading it waits for a GPU.
            log.info("Step %d, loss %.3f, backlog %d", learner.steps, learner.loss, learner.backlog)
        return 0

    def _exchange(self) -> None:
        classifier, learner = self._classifier, self._classifier.learner
        with learner.rule.anchors_following():
            has_news = self.link.exchange(learner.steps + learner.restarts)
        if has_news:
            classifier.note_slow_update()
            self.slow_snapshot_at = datetime.now(UTC)
        if classifier.serving.promotions:
            served = classifier.model.encoder
            self.link.publish_served(served.number, served.network.backbone.trainable())
