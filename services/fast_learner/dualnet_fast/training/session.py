"""A project's training while it has the turn: steps, trials and the exchange of weights."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from redis import RedisError

from dualnet.engine.checkpointing import STOP_PATIENCE
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Scheduler, Steps
from dualnet.errors import UnavailableError
from dualnet.files.state_file import State
from dualnet.runtime.interval import Interval
from dualnet.settings import LearnerSettings
from dualnet.stores.snapshots import HeldOut, Link, SnapshotBoard
from dualnet.training.exchange import SharedWeights
from dualnet_fast.classifier import LOOK_AGAIN_SECONDS, Classifier
from dualnet_fast.persistence import Persistence
from dualnet_fast.training.learner import FastLearner

HELD_OUT_SECONDS = 0.1
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class Training:
    """Between turns, the trainer is only on disk, unless it is the trainer that serves."""

    def __init__(
        self,
        classifier: Classifier,
        persistence: Persistence,
        scheduler: Scheduler,
        board: SnapshotBoard,
        settings: LearnerSettings,
        start: int,
        has_turn: Callable[[], bool],
    ) -> None:
        self._classifier, self._persistence, self._scheduler = classifier, persistence, scheduler
        self._board, self._settings, self._start, self.has_turn = board, settings, start, has_turn
        self._link: Link | None = None
        self._figures: dict[str, Any] = {"steps": 0, "read": 0, "backlog": 0}
        self._saved_steps, self._announced, self._has_published = 0, -1, False
        self._exchanging = Interval(settings.exchange_seconds, at_once=True)
        self._logging, self._complaining = (Interval(LOG_SECONDS, at_once=True) for _ in range(2))
        self.is_idle = False
        """It has the turn, and nothing to do with it."""
        self.job = Job(Lane.TRAINING, self._step)
        self.jobs = [self.job, Job(Lane.JOBS, self._follow_turn)]
        classifier.index.listeners.append(self.job.wake)

    def resume(self, saved: State) -> None:
        """From training's part of a checkpoint."""
        if training := saved["training"]:
            learner, self._saved_steps = training["learner"], training["learner"]["steps"]
            self._figures |= {name: learner[name] for name in ("steps", "restarts")}
            self._figures |= {"read": training["read"], "backlog": len(learner["backlog"])}
        if not self.has_turn() and self._settings.serving == "promoted":
            return
        trainer = self._classifier.new_trainer()
        shared = SharedWeights.of(
            trainer.learner.network.backbone.trainable(), self._persistence.epoch
        )
        if training:
            trainer.restore(training)
        if saved["shared"]:
            shared.restore(saved["shared"])
        self._classifier.trainer = trainer
        self._link = Link(self._board, shared, "fast", self._start, saved["snapshot"])

    def save(self, is_paused: bool, **changes: State | None) -> Path:
        link, trainer = self._link, self._classifier.trainer
        if not (is_paused and link and trainer):
            return self._persistence.save(None, **changes)
        state = {
            "snapshot": link.counter,
            "shared": link.shared.state(),
            "training": trainer.state(),
        }
        path, self._saved_steps = self._persistence.save(state, **changes), trainer.learner.steps
        return path

    def save_changes(self, is_paused: bool) -> None:
        has_changed = self._persistence.has_changed() or self.status()["steps"] != self._saved_steps
        if has_changed and not self._persistence.fate:
            self.save(is_paused)

    def status(self) -> dict[str, Any]:
        """Its fields of a `FastStatus`."""
        if (trainer := self._classifier.trainer) and (link := self._link):
            names = "steps", "loss", "skipped", "restarts", "backlog"
            self._figures |= {name: getattr(trainer.learner, name) for name in names}
            self._figures |= {
                "read": trainer.read,
                "slow_snapshot": link.shared.other.stamp.counter,
            }
        status: dict[str, Any] = self._figures | {
            "exchange_seconds": round(self._exchanging.spent, 2)
        }
        status["backlog"] += len(
            self._classifier.index.published.queue.since(status.pop("read"), "learn")
        )
        return status | {"waits_for_turn": not self.has_turn()}

    def _follow_turn(self) -> Steps[float]:
        if not self.has_turn():
            if self._has_published and self._link:
                self._link.withdraw()
            self._has_published = self.is_idle = False
            if self._link and self._settings.serving == "promoted":
                yield from self._scheduler.while_paused(self.job, STOP_PATIENCE, self._put_away)
            return LOOK_AGAIN_SECONDS if self._link else UNTIL_WOKEN
        if not self._link:
            try:
                self.resume(self._persistence.last_training())
            except UnavailableError as error:
                self._complain("Training cannot resume", error)
                return LOOK_AGAIN_SECONDS
        if self._link and not self._has_published:
            self._link.publish_base()  # The slow learner waits for this to start.
            self._has_published = True
            self.job.wake()
        return self._announce_held_out() if self._settings.needs_held_out else UNTIL_WOKEN

    def _announce_held_out(self) -> float:
        """The slow learner must not train on these samples' labels and teacher's features."""
        model, epoch = self._classifier.model, self._persistence.epoch
        if model.event != self._announced or not self._board.has_held_out():
            self._board.publish_held_out(HeldOut(epoch, model.event, list(model.labels.held_out)))
            self._announced = model.event
        return HELD_OUT_SECONDS

    def _put_away(self, is_paused: bool) -> None:
        """A trial that has begun ends first."""
        if not is_paused or (self._classifier.trainer and self._classifier.trainer.in_trial):
            return
        self.status()
        try:
            self.save(is_paused)
            self._link = self._classifier.trainer = None
        except UnavailableError as error:
            self._complain("Its training state stays in memory", error)

    def _step(self) -> float:
        classifier = self._classifier
        if not (trainer := classifier.trainer) or not (link := self._link):
            return UNTIL_WOKEN
        try:
            if not self.has_turn():
                return 0 if not classifier.is_busy() and trainer.catch_up() else LOOK_AGAIN_SECONDS
            return self._train(trainer.learner, link)
        except torch.OutOfMemoryError:
            if trainer.learner.shrink() or self._complaining.due():
                images = trainer.learner.step_images
                log.warning("The GPU is out of memory. Steps now take %d images", images)
            return LOOK_AGAIN_SECONDS

    def _train(self, learner: FastLearner, link: Link) -> float:
        try:
            self._exchanging.run(lambda: self._exchange(link))
        except RedisError as error:  # Steps need no snapshot, and the next one makes up for it.
            self._complain("Cannot exchange weights with the slow learner", error)
        rest = self._classifier.train()
        self.is_idle = rest > 0
        if not rest and self._logging.due() and learner.loss is not None:  # It waits for a GPU.
            log.info("Step %d, loss %.3f, backlog %d", learner.steps, learner.loss, learner.backlog)
        return min(rest, self._settings.exchange_seconds)

    def _exchange(self, link: Link) -> None:
        classifier, learner = self._classifier, self._classifier.learner
        self._board.publish_distortable(learner.distortable)
        with learner.rule.anchors_following():
            has_news = link.exchange(learner.steps + learner.restarts)
        if has_news and classifier.trainer:
            classifier.trainer.note_slow_update()
            self._figures["slow_snapshot_at"] = datetime.now(UTC)
        if classifier.promotions:
            served = classifier.model.encoder
            link.publish_served(served.number, served.network.backbone.trainable())

    def _complain(self, what: str, error: Exception) -> None:
        if self._complaining.due():
            log.warning("%s: %s", what, error)
