"""Connects the fast learner to Redis, to its checkpoints and to the clock."""

import contextlib
import logging
import os
import shutil
import socket
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import torch
from redis import RedisError
from torch import Tensor

from dualnet.errors import ConflictError, NotFoundError, SetupError, UnavailableError
from dualnet.files import model_folder
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.state_file import State
from dualnet.images import to_pixels
from dualnet.model.loading import load_backbone
from dualnet.runtime.cpu import (
    RELEASE_SECONDS,
    AllCores,
    count_cores,
    keep_freed_memory,
    release_freed_memory,
    use_cores,
)
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.interval import Interval
from dualnet.runtime.jobs import Job, Jobs
from dualnet.runtime.progress import ProgressLog
from dualnet.runtime.runner import Loop, StartOver
from dualnet.runtime.saver import Saver
from dualnet.schemas import FastStatus, News, Prediction, Query, Review, Served, Suspect
from dualnet.serving.batcher import Batcher
from dualnet.serving.versions import ReadOutVersion
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.samples import SampleStore
from dualnet.stores.snapshots import Link, SnapshotBoard
from dualnet.training.exchange import SharedWeights
from dualnet_fast.classifier import Classifier, ids_in
from dualnet_fast.monitoring.review import ReviewQueue
from dualnet_fast.monitoring.sampler import DriftSampler

EVENT_BATCH = 128
"""The read-out is solved once for them all."""
BUSY_EVENTS = 32
IDLE_SECONDS = 0.1
REPORT_SECONDS = 0.5
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class FastWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = SampleStore(connect(settings.redis_url))
        self._store_id = self._store.identify()
        self._hardware = Hardware.detect(settings.precision, settings.compile)
        self._executor = AllCores(self._hardware.device)
        use_cores(1)
        keep_freed_memory()
        backbone = load_backbone(settings, settings.backbone_dir)
        self.classifier = Classifier(
            backbone, settings, self._hardware, self._load, folder=settings.versions_dir
        )
        self._checkpoints = Checkpoints(settings.model_dir / "fast")
        self._orders = 0
        """Pins and rollbacks, which are work to checkpoint too."""

        state = self._checkpoints.load()
        epoch = state["epoch"] if state else self._store.count("epoch")
        self._shared = SharedWeights.of(backbone.trainable(), epoch)
        board = SnapshotBoard(connect(settings.volatile_redis_url), self._store_id)
        self._link = Link(board, self._shared, "fast", self._store.count("start"))
        if state:
            self._resume(state)
        else:
            shutil.rmtree(settings.versions_dir, ignore_errors=True)  # An earlier model's.
            self._save()  # A new epoch is on disk before the slow learner hears of it.
        if self._store.has_trimmed_after(self.classifier.event):  # A new model, or an old copy.
            event = self._store.announce_labels()
            gone = self._store.without_label(list(ids_in(self.classifier.state())))
            self.classifier.hear(News(removed=gone), event)
        model_folder.seal(settings, epoch)
        steps = self.classifier.learner.steps
        torch.manual_seed(settings.seed + steps)

        self._exchanging = Interval(settings.exchange_seconds, at_once=True)
        self.saver = Saver(self._checkpoint, settings.checkpoint_seconds)
        self._releasing = Interval(RELEASE_SECONDS, at_once=True)
        self._logging = Interval(LOG_SECONDS, at_once=True)
        self.jobs, self.progress = Jobs(), ProgressLog(steps)
        self.is_spent = False
        self._processes = self._store.count_process("fast")
        self._slow_snapshot_at: datetime | None = None
        self._reported: tuple[FastStatus, Served] | None = None
        self._reporting = threading.Lock()
        self._report()
        self._predictor = Batcher(self._predict)
        on_one = partial(use_cores, 1)
        on_half = partial(use_cores, max(1, count_cores() // 2))  # The slow learner has the rest.
        self.loops = [
            Loop(self._follow, prepare=on_one),
            Loop(self._train, yields=True, prepare=on_half),
        ]
        if settings.serving == "promoted":
            self._queue = ReviewQueue(self.classifier.promoted, settings, self._load)
            lookout = DriftSampler(self.classifier, self._store.unlabeled, self._load)
            self.loops += [
                Loop(self._prepare_review, yields=True, prepare=on_half),
                Loop(lookout.turn, yields=True, prepare=on_one),
            ]
        version = self.classifier.serving.version.name
        log.info("Fast learner ready on %s, at step %d, serving %s", self._hardware, steps, version)

    def predict(self, images: Sequence[bytes], query: Query) -> list[Future[Prediction]]:
        if query.similar:
            _ = self.classifier.promoted  # Or it is refused.
        return self._predictor.submit(images, query)

    def explain_no_label(self, query: Query) -> None:
        """Raise if it is for want of the query's task."""
        classifier, task = self.classifier, query.task
        version, ledger = classifier.answering()
        if task is None or not ledger.entries:
            return
        if classifier.pinned:
            raise NotFoundError(f"{version.name} is pinned, and does not know the task {task!r}.")
        if classifier.event < query.after or ledger.classes(task):
            raise UnavailableError(f"No label of the task {task!r} has been learned yet.")
        raise NotFoundError(f"No labelled sample has the task {task!r}.")

    def review(self, limit: int, wait: float, after: int) -> Review:
        _ = self.classifier.promoted  # Or it is refused.
        self.classifier.await_labels(after)
        return self._queue.review(self._store.unlabeled(self._settings.max_unlabeled), limit, wait)

    def suspects(self, after: int) -> list[Suspect]:
        self.classifier.await_labels(after)
        return self.classifier.promoted.suspects()

    def pin(self, name: str | None, after: int) -> Job[None]:
        """None releases the pin."""
        self.classifier.await_labels(after)
        if name is None:
            self.classifier.pinned = None
        else:
            self.classifier.pin(name)
        log.info("Predictions come from %s", self.classifier.answering()[0].name)
        yield from self._make_known()

    def roll_back(self, name: str) -> Job[None]:
        self.classifier.serving.full_name(name)  # An unknown name is a 404 with any serving.
        yield from self.classifier.promoted.roll_back(name)
        yield from self._make_known()

    def reset(self) -> Job[None]:
        """With no checkpoint, the next worker starts a new epoch from the stored samples."""
        yield
        if pinned := self.classifier.pinned:
            raise ConflictError(f"{pinned.version.name} is pinned. Release it before a reset.")
        self._checkpoints.clear()
        self.is_spent = True

    def close(self, keep: bool) -> None:
        self._predictor.stop()
        if keep and not self.is_spent:
            self._checkpoint()

    def _make_known(self) -> Job[None]:
        """No event records a pin or a rollback, so only a checkpoint makes one last."""
        self._orders += 1
        self._report()
        yield from self.saver.anew()

    def _prepare_review(self) -> float:
        return 0 if self._queue.prepare() else REPORT_SECONDS

    def _predict(self, images: Sequence[bytes], queries: Sequence[Query]) -> list[Prediction]:
        return self.classifier.predict(self._pixels(images), queries, self._executor)

    def _load(self, ids: Sequence[str]) -> Tensor:
        return self._pixels(self._store.images(ids))

    def _pixels(self, images: Sequence[bytes]) -> Tensor:
        return torch.from_numpy(to_pixels(images, self._settings.image_size))

    def _follow(self) -> float:
        news, event = self._store.follow(self.classifier.event, EVENT_BATCH, REPORT_SECONDS)
        if event > self.classifier.event:
            known = self.classifier.serving.ledger.classes()
            self.classifier.hear(news, event, self._executor)
            for label in {sample.label for sample in news.samples} - known.keys():
                log.info("New class %r", label)
        self._report()
        return 0

    def _train(self) -> float:
        classifier, learner = self.classifier, self.classifier.learner
        if self.is_spent:
            raise StartOver("Reset. Learning starts afresh from the stored samples")
        self.progress.note(learner.steps, learner.loss)
        self.saver.attend()
        if self.jobs.attend():
            return 0
        self._exchanging.run(self._exchange)
        self._releasing.run(release_freed_memory)
        if not classifier.work(busy=self._store.last_event() - classifier.event > BUSY_EVENTS):
            return IDLE_SECONDS
        if learner.loss is not None and self._logging.due():
            log.info("Step %d, loss %.3f, backlog %d", learner.steps, learner.loss, learner.backlog)
        return 0

    def _exchange(self) -> None:
        learner, version = self.classifier.learner, self.classifier.serving.version
        with learner.rule.anchors_following():
            has_news = self._link.exchange(learner.steps + learner.restarts)
        if has_news:
            self.classifier.note_slow_update()
            self._slow_snapshot_at = datetime.now(UTC)
        if self.classifier.serving.promotions and isinstance(version, ReadOutVersion):
            self._link.publish_served(version.number, version.network.backbone.trainable())

    def _report(self) -> None:
        with self._reporting:
            if (reports := (self._fast_status(), self._served())) != self._reported:
                self._store.report(fast=reports[0], served=reports[1])
                self._reported = reports

    def _served(self) -> Served:
        classifier = self.classifier
        unknown_share, _, drift = classifier.drift.verdict()
        return Served(
            event=classifier.event,
            lag=classifier.serving.lag,
            classes=classifier.serving.classes,
            model_version=classifier.answering()[0].name,
            pinned=classifier.pinned is not None,
            accuracy=classifier.scorecard.accuracy,
            unknown_share=unknown_share,
            drift=drift,
        )

    def _fast_status(self) -> FastStatus:
        learner = self.classifier.learner
        return FastStatus(
            steps=learner.steps,
            loss=learner.loss,
            pid=os.getpid(),
            node=socket.gethostname(),
            device=self._hardware.device.type,
            exchange_seconds=round(self._exchanging.spent, 2),
            skipped=learner.skipped,
            checkpoint_trouble=self._checkpoints.trouble,
            processes=self._processes,
            backlog=learner.backlog,
            slow_snapshot=self._shared.other.stamp.counter,
            slow_snapshot_at=self._slow_snapshot_at,
            promotions=self.classifier.serving.promotions,
            restarts=learner.restarts,
        )

    def _progress(self) -> tuple[int, ...]:
        classifier, promotions = self.classifier, self.classifier.serving.promotions
        return classifier.event, classifier.learner.steps, promotions, self._orders

    def _checkpoint(self, anew: bool = False) -> Path | None:
        if anew or self._progress() != self._checkpointed:
            fallback_event = self._checkpointed[0]
            self._save()
            with contextlib.suppress(RedisError):  # The next checkpoint makes up for it.
                self._store.trim_events(through=fallback_event)
        return self._checkpoints.newest_whole

    def _save(self) -> None:
        classifier = self.classifier.state()
        self._checkpoints.save(
            {
                "store": self._store_id,
                "epoch": self._shared.epoch,
                "snapshot": self._link.counter,
                "shared": self._shared.state(),
                "classifier": classifier,
            }
        )
        # More events may have been recorded while the files were written.
        self._checkpointed = (classifier["event"], *self._progress()[1:])
        log.info("Checkpointed step %d and event %d", self._checkpointed[1], classifier["event"])

    def _resume(self, state: State) -> None:
        if (
            state["store"] != self._store_id
            or state["classifier"]["event"] > self._store.last_event()
        ):
            raise SetupError(
                f"The model in {self._settings.data_dir} learned from samples that this Redis does "
                f"not have. Start with the Redis it was made with, or move "
                f"{self._settings.model_dir} away to learn a new model."
            )
        self.classifier.restore(state["classifier"])
        self._shared.restore(state["shared"])
        self._link.counter = state["snapshot"]
        self._checkpointed = self._progress()
