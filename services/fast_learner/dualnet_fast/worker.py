"""Connects the fast learner's parts to Redis and the disk, and gives each its thread."""

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from redis import RedisError

from dualnet.engine.engine import Engine
from dualnet.files import model_folder
from dualnet.files.checkpoints import Checkpoints
from dualnet.runtime import cpu
from dualnet.runtime.hardware import PixelLoader
from dualnet.runtime.interval import Interval
from dualnet.runtime.logs import project_thread
from dualnet.runtime.priority import give_way
from dualnet.runtime.runner import Loop, StartOver
from dualnet.runtime.saver import REQUEST_PATIENCE, STOP_PATIENCE, Saver
from dualnet.schemas import Inspection, Review, Suspect
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.images import ImageStore, Pixels
from dualnet.stores.model_log import LogWriter
from dualnet.stores.samples import SampleStore
from dualnet.stores.snapshots import Link, SnapshotBoard
from dualnet.stores.teacher import TeacherStore
from dualnet.training.exchange import SharedWeights
from dualnet_fast.backbone_migration import BackboneMigration, Draft
from dualnet_fast.classifier import Classifier, embedder_for
from dualnet_fast.feed import Feed
from dualnet_fast.guessing.feed import TeacherFeed
from dualnet_fast.held_out import HeldOutNotices
from dualnet_fast.index import fitting, versions
from dualnet_fast.index.recount import recount_some
from dualnet_fast.monitoring import inspection
from dualnet_fast.monitoring.review import NEWEST, ReviewQueue
from dualnet_fast.monitoring.sampler import DriftSampler
from dualnet_fast.monitoring.sorter import Sorter
from dualnet_fast.monitoring.suspects import rank_suspects
from dualnet_fast.monitoring.version_scores import VersionScores
from dualnet_fast.persistence import Persistence
from dualnet_fast.predictions import Predictions
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.publisher import Publisher
from dualnet_fast.reports import Reports
from dualnet_fast.steering import Steering
from dualnet_fast.training.loop import Training

POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


class FastWorker:
    def __init__(
        self,
        settings: LearnerSettings,
        engine: Engine,
        project: str = "",
        has_turn: Callable[[], bool] = lambda: True,
    ) -> None:
        model_folder.swap_in_next(settings)
        coming = model_folder.for_next(settings)
        self._settings = settings = model_folder.as_made(settings)
        self._redis = redis = connect(settings.redis_url).within(project)
        self._store = store = SampleStore(redis)
        volatile, store_id = connect(settings.volatile_redis_url).within(project), store.identify()
        board = SnapshotBoard(volatile, store_id)
        self._project, self._networks, self._engine = project, engine.untrained, engine
        cpu.use_cores(1)
        cpu.keep_freed_memory()

        self._to_report, self._to_fit = threading.Event(), threading.Event()
        self._writer = project_thread("index", lambda: cpu.use_cores(1))
        self._write(lambda: None)  # Its thread would inherit the priority of a later first caller.
        self._tests = FixedTests(redis)
        self._images = images = ImageStore(redis, settings)
        self._load = _loader(images.pixels, settings.image_size)
        tests = embedder_for(settings, _loader(images.test_pixels, settings.image_size), engine)
        evaluator = Evaluator(self._tests.test_set, tests)
        self.classifier = classifier = self._classifier(
            settings, writer=self._write, evaluator=evaluator
        )

        checkpoints = Checkpoints(settings.model_dir / "fast")
        state = checkpoints.load()
        self._is_resumed = state is not None
        epoch = state["epoch"] if state else store.count("epoch")
        shared = SharedWeights.of(classifier.learner.network.backbone.trainable(), epoch)
        link = Link(board, shared, "fast", start := store.count("start"))
        self._training = Training(classifier, link, settings, self._is_busy, has_turn)
        self.persistence = Persistence(checkpoints, classifier, self._training, store)
        self.persistence.resume(state, settings.model_dir)
        self.feed = Feed(store, classifier)
        versions.resume(classifier.index)
        if classifier.bank_keeper:
            classifier.bank_keeper.follow_settings()
        model_folder.seal(settings, epoch)
        with contextlib.suppress(RedisError):  # The slow learner waits for the base to start.
            link.publish_base() if has_turn() else self._training.step_aside()
        torch.manual_seed(settings.seed + classifier.learner.steps)

        self._migration = self._migration_to(coming) if coming else None
        self._publisher = None
        if settings.predictors:
            writer = LogWriter(volatile, store_id, start)
            self._publisher = Publisher(classifier, writer, epoch, store.last_event())
        self.reports = Reports(
            store, classifier, self._training, checkpoints, self._migration, self._publisher
        )
        self.reports.send()
        self.progress = self.reports.progress
        self.steering = Steering(classifier, self.persistence)
        self.predictions = Predictions(classifier.index, self.feed, engine)
        self.scores = VersionScores(classifier.index, evaluator, self._tests)
        self._queue = ReviewQueue(classifier.index, store.images_of)
        teacher = TeacherStore(redis) if settings.has_teacher else None
        self.sorter = Sorter(classifier.index, self._queue, store, teacher)
        self._releasing = Interval(cpu.RELEASE_SECONDS, at_once=True)
        self.loops = self._loops(board)
        ready = engine.hardware, classifier.learner.steps, classifier.model.version
        log.info("Fast learner ready on %s, at step %d, serving %s", *ready)

    @property
    def is_idle(self) -> bool:
        return self._training.is_idle

    def catch_up(self, event: int) -> None:
        """Before its loops start. After a crash, the checkpoint lacks the newest labels."""
        while self._is_resumed and self.classifier.event < min(event, self._store.last_event()):
            self.feed.turn()

    def review(self, limit: int, wait: float) -> Review:
        return self._queue.review(self._store.unlabeled(NEWEST), limit, wait)

    def suspects(self) -> list[Suspect]:
        model = self.classifier.model
        return inspection.suspects(model, rank_suspects(model, self.classifier.serving.opinion))

    def inspection(self) -> Inspection:
        return inspection.describe(self.classifier.index.published.answering)

    def checkpoint(self) -> Path:
        self.classifier.refit()
        return self.persistence.save_now(REQUEST_PATIENCE)

    def close(self, keep: bool) -> None:
        self.predictions.stop()
        try:
            if keep:
                with self._training.paused(STOP_PATIENCE) as is_paused:
                    self.persistence.save_changes(is_paused)
                if self._migration:
                    self._migration.save_changes()
        finally:
            self.persistence.close()
            if self._publisher and self._project:
                self._publisher.withdraw()

    def _classifier(self, settings: LearnerSettings, **options: Any) -> Classifier:
        return Classifier(
            self._networks.get(settings, settings.backbone_dir),
            settings,
            embedder_for(settings, _loader(self._images.pixels, settings.image_size), self._engine),
            folder=settings.versions_dir,
            stored_side=settings.side_to_store,
            images=self._images.files,
            seen=TeacherFeed(TeacherStore(self._redis)) if settings.has_teacher else dict,
            **options,
        )

    def _migration_to(self, settings: LearnerSettings) -> BackboneMigration:
        index = self.classifier.index
        number = index.archive.last_number + 1 if index.archive else 1

        def begin() -> Draft:
            return Draft(self._classifier(settings, first_number=number), settings, self._store)

        return BackboneMigration(settings, begin, index, self.persistence, self.feed.is_busy)

    def _loops(self, board: SnapshotBoard) -> list[Loop]:
        settings, index, on_one = self._settings, self.classifier.index, partial(cpu.use_cores, 1)
        saver = Saver(self._training, self.persistence.save_changes, settings.checkpoint_seconds)
        prompt = [self.feed.turn, self._report, saver.turn]
        idle = [Loop(self.scores.turn, yields=True, prepare=on_one)]
        if settings.serving == "promoted":
            sampler = DriftSampler(
                lambda: index.published.answering,
                *(index.monitor.drift, self._store.unlabeled, self._load),
            )
            prompt.append(self._refit)
            idle += [
                Loop(sampler.turn, yields=True, prepare=on_one),
                Loop(self._embed_ahead, yields=True, prepare=cpu.use_half_the_cores),
            ]
        if self.classifier.bank_keeper:
            idle.append(Loop(self._keep_bank, prepare=on_one))
        if self._migration:
            idle.append(Loop(self._migration.turn, prepare=_ahead_of_training))
        if settings.needs_held_out:
            prompt.append(HeldOutNotices(board, index, self._training).turn)
        return [*(Loop(turn, prepare=on_one) for turn in prompt), *idle, self._training.loop]

    def _write(self, job: Callable[[], Any]) -> Any:
        def run() -> Any:
            try:
                return job()
            finally:
                self._to_report.set()
                self._to_fit.set()

        return self._writer.submit(run).result()

    def _refit(self) -> float:
        """While many labels wait, a fit slows them and is soon outdated, so few are made."""
        _await(self._to_fit)
        now = self.classifier.index.published
        if fitting.is_due(now) and (fitting.is_overdue(now) or not self.feed.is_busy()):
            self.classifier.refit()
        return 0

    def _keep_bank(self) -> float:
        """A few images do not give way to predictions, as a false alarm may be stopping a line."""
        if not ((keeper := self.classifier.bank_keeper) and keeper.has_work()):
            return POLL_SECONDS / 2
        keeper.step()
        return 0

    def _embed_ahead(self) -> float:
        index = self.classifier.index
        has_worked = self._queue.prepare() or recount_some(index, self._store)
        return 0 if has_worked else POLL_SECONDS

    def _is_busy(self) -> bool:
        """No trial starts during a recount, as each promotion would begin it again."""
        return bool(self.classifier.index.published.recount) or self.feed.is_busy()

    def _report(self) -> float:
        _await(self._to_report)
        if self.persistence.is_reset:
            raise StartOver("Reset. Learning starts afresh from the stored samples")
        self.reports.send()
        self._releasing.run(cpu.release_freed_memory)
        return 0


def _loader(pixels: Callable[[Sequence[str], int], Pixels], side: int) -> PixelLoader:
    return lambda ids: torch.from_numpy(pixels(ids, side))


def _ahead_of_training() -> None:
    give_way()
    cpu.use_half_the_cores()


def _await(change: threading.Event) -> None:
    change.wait(POLL_SECONDS)
    change.clear()
