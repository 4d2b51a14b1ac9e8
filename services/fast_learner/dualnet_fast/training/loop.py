"""The training thread: steps, trials, and the exchange of weights with the slow learner."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from dualnet.runtime.cpu import use_half_the_cores
from dualnet.runtime.idle import IdleWork
from dualnet.runtime.interval import Interval
from dualnet.stores.snapshots import Link
from dualnet_fast.classifier import Classifier

IDLE_SECONDS = 0.1
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class Training(IdleWork):
    def __init__(
        self, classifier: Classifier, link: Link, is_busy: Callable[[], bool], seconds: float
    ) -> None:
        """`seconds` lie between two exchanges."""
        super().__init__(self._train, prepare=use_half_the_cores)
        self.link, self._classifier, self._is_busy = link, classifier, is_busy
        self.exchanging = Interval(seconds, at_once=True)
        self.slow_snapshot_at: datetime | None = None
        self._logging = Interval(LOG_SECONDS, at_once=True)

    def _train(self) -> float:
        learner = self._classifier.learner
        self.exchanging.run(self._exchange)
        if not self._classifier.train(self._is_busy()):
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
