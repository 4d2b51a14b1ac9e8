"""Connects the fast learner to Redis, to its checkpoints and to the clock."""

import contextlib
import logging
import os
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import torch
from redis import RedisError
from torch import Tensor

from dualnet import model_folder
from dualnet.checkpoints import Checkpoints, State
from dualnet.errors import NotFoundError, SetupError
from dualnet.every import Every
from dualnet.exchange import SharedWeights
from dualnet.hardware import Hardware, count_cores
from dualnet.images import to_pixels
from dualnet.model.loading import load_backbone
from dualnet.runner import Loop
from dualnet.saver import Saver
from dualnet.schemas import FastStatus, Prediction, Query, Served
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.samples import SampleStore
from dualnet.stores.snapshots import Link, SnapshotBoard
from dualnet_fast.classifier import Classifier
from dualnet_fast.predictor import Predictor

EVENT_BATCH = 32
TRAINING_NICENESS = 8
"""Yields to predictions and to new labels."""
IDLE_SECONDS = 0.1
REPORT_SECONDS = 0.5
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class FastWorker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = SampleStore(connect(settings.redis_url))
        self._store_id = self._store.identify()
        self._hardware = Hardware.detect(settings.precision)
        # Serving and training run side by side, so each gets half the cores.
        torch.set_num_threads(max(1, count_cores() // 2))
        backbone = load_backbone(settings, settings.backbone_dir)
        self._classifier = Classifier(backbone, settings, self._hardware, self._load)
        self._checkpoints = Checkpoints(settings.model_dir / "fast")

        state = self._checkpoints.load()
        epoch = state["epoch"] if state else self._store.count("epoch")
        self._shared = SharedWeights.of(backbone.trainable(), epoch)
        board = SnapshotBoard(connect(settings.volatile_redis_url), self._store_id)
        self._link = Link(board, self._shared, "fast", self._store.count("start"))
        if state:
            self._resume(state)
        else:
            self._save()  # A new epoch is on disk before the slow learner hears of it.
        if self._store.has_trimmed_after(self._classifier.event):  # A new model, or an old copy.
            self._classifier.event = self._store.announce_labels()
        model_folder.seal(settings, epoch)
        steps = self._classifier.learner.steps
        torch.manual_seed(settings.seed + steps)

        self._exchanging = Every(settings.exchange_seconds, at_once=True)
        self.saver = Saver(self._checkpoint, settings.checkpoint_seconds)
        self._logging = Every(LOG_SECONDS, at_once=True)
        self._reported: tuple[FastStatus, Served] | None = None
        self._report()
        self._predictor = Predictor(self._predict)
        self.loops = [Loop(self._follow), Loop(self._train, TRAINING_NICENESS)]
        version = self._classifier.serving.version.name
        log.info("Fast learner ready on %s, at step %d, serving %s", self._hardware, steps, version)

    def predict(self, images: Sequence[bytes], query: Query) -> list[Future[Prediction]]:
        ledger, task = self._classifier.serving.ledger, query.task
        settled = not self._classifier.is_about_to_reflect(query.after)
        if task is not None and settled and ledger.entries and not ledger.classes(task):
            raise NotFoundError(f"No labelled sample has the task {task!r}.")
        return self._predictor.submit(images, query)

    def close(self) -> None:
        self._checkpoint()

    def _predict(self, images: Sequence[bytes], queries: Sequence[Query]) -> list[Prediction]:
        return self._classifier.predict(self._pixels(images), queries)

    def _load(self, ids: Sequence[str]) -> Tensor:
        return self._pixels(self._store.images(ids))

    def _pixels(self, images: Sequence[bytes]) -> Tensor:
        return torch.from_numpy(to_pixels(images, self._settings.image_size))

    def _follow(self) -> float:
        samples, event = self._store.follow(self._classifier.event, EVENT_BATCH, REPORT_SECONDS)
        if event > self._classifier.event:
            known = self._classifier.serving.ledger.classes()
            self._classifier.record(samples, event)
            for label in {sample.label for sample in samples} - known.keys():
                log.info("New class %r", label)
        self._report()
        return 0

    def _train(self) -> float:
        classifier, learner = self._classifier, self._classifier.learner
        self.saver.attend()
        self._exchanging.run(self._exchange)
        if not classifier.work(busy=self._store.last_event() - classifier.event > EVENT_BATCH):
            return IDLE_SECONDS
        if learner.loss is not None and self._logging.due():
            log.info("Step %d, loss %.3f, backlog %d", learner.steps, learner.loss, learner.backlog)
        return 0

    def _exchange(self) -> None:
        learner, serving = self._classifier.learner, self._classifier.serving
        if self._link.exchange(learner.steps + learner.restarts):
            self._classifier.note_slow_update()
        if serving.promotions:
            weights = serving.version.network.backbone.trainable()
            self._link.publish_served(serving.promotions, weights)

    def _report(self) -> None:
        classifier, learner = self._classifier, self._classifier.learner
        served = Served(
            event=classifier.event,
            lag=classifier.serving.lag,
            classes=classifier.serving.classes,
            model_version=classifier.serving.version.name,
        )
        fast = FastStatus(
            steps=learner.steps,
            loss=learner.loss,
            pid=os.getpid(),
            device=self._hardware.device.type,
            skipped=learner.skipped,
            checkpoint_trouble=self._checkpoints.trouble,
            backlog=learner.backlog,
            slow_snapshot=self._shared.other.stamp.counter,
            promotions=classifier.serving.promotions,
            restarts=learner.restarts,
        )
        if (fast, served) != self._reported:
            self._store.report(fast=fast, served=served)
            self._reported = fast, served

    def _progress(self) -> tuple[int, int, int]:
        classifier = self._classifier
        return classifier.event, classifier.learner.steps, classifier.serving.promotions

    def _checkpoint(self, anew: bool = False) -> Path | None:
        if anew or self._progress() != self._checkpointed:
            fallback_event = self._checkpointed[0]
            self._save()
            with contextlib.suppress(RedisError):  # The next checkpoint makes up for it.
                self._store.trim_events(through=fallback_event)
        return self._checkpoints.newest_whole

    def _save(self) -> None:
        classifier = self._classifier.state()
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
        self._classifier.restore(state["classifier"])
        self._shared.restore(state["shared"])
        self._link.counter = state["snapshot"]
        self._checkpointed = self._progress()
