"""A loaded project: the fast learner's parts, connected to Redis and the disk."""

import contextlib
import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from redis import RedisError

from dualnet.engine.checkpointing import REQUEST_PATIENCE, STOP_PATIENCE, checkpointing
from dualnet.engine.compiling import compiling
from dualnet.engine.process import Process
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Steps
from dualnet.errors import NEVER_CAREFUL, ConflictError, UnavailableError
from dualnet.files import model_folder
from dualnet.runtime.hardware import PixelLoader
from dualnet.runtime.priority import Role, this_thread
from dualnet.schemas import Audit, Inspection, Quality, Review, Suspect, Versions
from dualnet.serving.model import ServedModel
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.images import ImageStore, Pixels
from dualnet.stores.model_log import LEASE_SECONDS, LogWriter
from dualnet.stores.samples import SampleStore
from dualnet.stores.snapshots import SnapshotBoard
from dualnet.stores.teacher import TeacherStore
from dualnet_fast.backbone_migration import BackboneMigration, Draft
from dualnet_fast.classifier import Classifier, embedder_for
from dualnet_fast.feed import Feed
from dualnet_fast.guessing.careful import Careful
from dualnet_fast.guessing.consultant import Consultant
from dualnet_fast.guessing.feed import TeacherFeed
from dualnet_fast.index import pins, versions
from dualnet_fast.index.recount import recount_some
from dualnet_fast.monitoring import inspection
from dualnet_fast.monitoring.auditor import Auditor
from dualnet_fast.monitoring.examiner import Examiner
from dualnet_fast.monitoring.review import NEWEST, ReviewQueue
from dualnet_fast.monitoring.sampler import DriftSampler
from dualnet_fast.monitoring.sorter import Sorter
from dualnet_fast.monitoring.suspects import rank_suspects
from dualnet_fast.monitoring.version_scores import VersionScores
from dualnet_fast.persistence import UNTRAINED, Persistence
from dualnet_fast.predictions import Predictions
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.publisher import Publisher
from dualnet_fast.reports import Reports
from dualnet_fast.training.session import Training

PIN_PATIENCE = 0.5
"""A pin needs nothing of training, so it hardly waits for a step to end."""

log = logging.getLogger(__name__)


class FastProject:
    """Its commands run on the jobs lane. Each is on disk when it returns, or has failed."""

    def __init__(
        self,
        settings: LearnerSettings,
        id: str,
        process: Process[Any],
        has_turn: Callable[[], bool],
    ) -> None:
        model_folder.swap_in_next(settings)
        coming = model_folder.for_next(settings)
        self._settings = settings = model_folder.as_made(settings)
        self._id, self._engine, self._scheduler = id, process.engine, process.scheduler
        self._redis = redis = connect(settings.redis_url).within(id)
        self._store = store = SampleStore(redis)
        self._images, self._writing = ImageStore(redis, settings), threading.RLock()
        volatile = connect(settings.volatile_redis_url, LEASE_SECONDS).within(id)
        store_id, start, tests = store.identify(), store.count("start"), FixedTests(redis)

        side = settings.image_size
        pixels = partial(self._images.pixels, for_gpu=self._engine.hardware.loaders > 0)
        embedder = embedder_for(settings, _loader(pixels, side), self._engine)
        for_tests = embedder._replace(load=_loader(self._images.test_pixels, side))
        evaluator = Evaluator(
            tests.test_set, for_tests, Examiner(self._images.test_files, embedder.cache)
        )
        self._teacher = teacher = TeacherStore(redis) if settings.has_teacher else None
        self._seen = TeacherFeed(teacher) if teacher else None
        self.classifier = classifier = self._classifier(
            settings, embedder=embedder, writer=self._write, evaluator=evaluator, trains=False
        )
        self._index = index = classifier.index
        self._consultant = consultant = Consultant(self._seen or dict)
        examiner = Examiner(self._images.files, embedder.cache)
        index.monitor.second_opinions, index.monitor.findings = consultant.answers, examiner.examine
        self._auditor = Auditor(index, store.images_of)
        self.persistence = persistence = Persistence(settings.model_dir, classifier, store)
        saved = persistence.resume()
        # The status of a project that is not loaded has promised that answers reflect this.
        self._promised = store.served().event if id and saved else 0
        board = SnapshotBoard(volatile, store_id)
        self.training = training = Training(
            classifier, persistence, self._scheduler, board, settings, start, has_turn
        )
        training.resume(saved or UNTRAINED)
        self.feed = Feed(store, classifier, process.streams)
        classifier.is_busy = self.feed.is_busy
        if classifier.bank_keeper:
            classifier.bank_keeper.follow_settings()
        model_folder.seal(settings, persistence.epoch)
        torch.manual_seed(settings.seed + training.status()["steps"])

        self._migration = self._migration_to(coming) if coming else None
        self._publisher = None
        if settings.predictors:
            writer = LogWriter(volatile, store_id, start)
            self._publisher = Publisher(classifier, writer, persistence.epoch, store.last_event())
        self.reports = Reports(
            *(store, classifier, training, persistence.checkpoints),
            *(process.registry.starvation, self._migration, self._publisher, self._auditor),
        )
        self.predictions = Predictions(index, self.feed, self._engine, self._careful)
        self.scores = VersionScores(index, evaluator, tests)
        self._queue = ReviewQueue(index, store.images_of, examiner)
        self.sorter = Sorter(index, self._queue, store, teacher, consultant)
        self.jobs = self._jobs()

    def prepare(self) -> Steps[None]:
        """After a crash, the checkpoint lacks the newest version and labels."""
        yield from versions.resume(self._index)
        if pinned := self._index.published.pinned:  # New settings may give it another revision.
            with contextlib.suppress(UnavailableError):
                pins.keep(pinned, self._settings)
        while self.classifier.event < self._promised and (yield from self.feed.apply_next()):
            pass
        self.reports.send()
        ready = (
            self._engine.hardware,
            self.training.status()["steps"],
            self.classifier.model.version,
        )
        log.info("Fast learner ready on %s, at step %d, serving %s", *ready)

    def review(self, limit: int, wait: float) -> Review:
        return self._queue.review(self._store.unlabeled(NEWEST), limit, wait)

    def audit(self, limit: int) -> Audit:
        audit = self._auditor.draw(self._store.unlabeled(NEWEST), limit)
        self._store.mark_audited([each.id for each in audit.samples])
        return audit

    def quality(self, task: str | None) -> Quality:
        quality = self.classifier.quality(task)
        if task is None:
            unlabeled, guesses = self._store.unlabeled(NEWEST), self.classifier.guesser.report
            quality.estimate = self._auditor.estimate(unlabeled, guesses)
        return quality

    def second_opinions(self, ids: list[str]) -> dict[str, str | None]:
        return self._consultant.labels(self.classifier.model, ids)

    def suspects(self) -> list[Suspect]:
        model = self.classifier.model
        return inspection.suspects(model, rank_suspects(model, self.classifier.guesser.opinion))

    def inspection(self) -> Inspection:
        return inspection.describe(self._index.published.answering)

    def checkpoint(self) -> Steps[Path]:
        """A new one, as an old one may be damaged."""
        self.classifier.refit()
        return self._scheduler.while_paused(self.training.job, REQUEST_PATIENCE, self.training.save)

    def pin(self, name: str | None) -> Steps[Versions]:
        """None releases the pin. No event records one, so it holds once a checkpoint has it."""

        def pin(is_paused: bool) -> None:
            self.classifier.refit()  # Or thresholds that are about to change would be frozen.
            model = None if name is None else versions.to_pin(self._index, name)
            if model:
                pins.keep(model, self._settings)
            self.training.save(is_paused, pin=model.state() if model else None)
            self._index.pin(model)

        yield from self._scheduler.while_paused(self.training.job, PIN_PATIENCE, pin)
        log.info("Predictions come from %s", self._index.published.answering.version)
        return self._reported_versions()

    def roll_back(self, name: str) -> Steps[Versions]:
        try:
            yield from versions.roll_back(self._index, name)
        finally:  # Neither its success nor its failure says anything of the model that follows.
            self.persistence.require_folder()
        self.classifier.refit()
        log.info("Rolled back to %s", self.classifier.model.version)
        with contextlib.suppress(UnavailableError):  # The archive has it, and this only helps.
            yield from self._scheduler.while_paused(
                self.training.job, PIN_PATIENCE, self.training.save
            )
        return self._reported_versions()

    def close(self, keep: bool) -> Steps[None]:
        try:
            # A step that outlasted a deleted project would leave its snapshot behind.
            yield from self._scheduler.wait_for(
                [self.training.job], STOP_PATIENCE if keep else REQUEST_PATIENCE
            )
            if keep:
                self.training.save_changes(not self.training.job.is_running)
                if self._migration:
                    self._migration.save_changes()
        finally:
            self.persistence.close()
            if self._publisher and self._id:
                self._publisher.withdraw()

    def _jobs(self) -> list[Job]:
        index, training, seconds = self._index, self.training, self._settings.checkpoint_seconds
        # The update lane may be blocked on the events when another lane changes the index.
        reports = Job(Lane.UPDATE, self.reports.send), Job(Lane.JOBS, self._report_change)
        recount = Job(Lane.TRAINING, lambda: 0 if recount_some(index, self._store) else UNTIL_WOKEN)
        compiler = compiling(
            self._engine, lambda: index.published.models, self._settings.backbone_dir
        )
        index.listeners += [job.wake for job in (*reports, recount, *compiler)]
        jobs = [self.feed.job, *reports, recount, *compiler, self._queue.job, self.scores.job]
        jobs.append(checkpointing(self._scheduler, training.job, training.save_changes, seconds))
        if index.archive:
            seen = index.monitor.drift, self._store.unlabeled, index.embedder.load
            jobs.append(DriftSampler(lambda: index.published.answering, *seen).job)
        if self._migration:
            jobs.append(Job(Lane.JOBS, self._migration.step))
        return [*jobs, *self.classifier.jobs, *training.jobs]

    def _classifier(self, settings: LearnerSettings, **options: Any) -> Classifier:
        return Classifier(
            self._engine.untrained.get(settings, settings.backbone_dir),
            settings,
            folder=settings.versions_dir,
            stored_side=settings.side_to_store,
            images=self._images.files,
            seen=self._seen,
            **options,
        )

    def _migration_to(self, settings: LearnerSettings) -> BackboneMigration:
        number = self._index.archive.last_number + 1 if self._index.archive else 1
        embedder = embedder_for(settings, _loader(self._images.pixels, settings.image_size))

        def begin() -> Draft:
            classifier = self._classifier(settings, embedder=embedder, first_number=number)
            return Draft(classifier, settings, self._store)

        return BackboneMigration(settings, begin, self._index, self.persistence, self.feed.is_busy)

    def _careful(self, model: ServedModel) -> Careful:
        if not (self._seen and (teacher := self._teacher)) or not model.recipe.can_be_careful:
            raise ConflictError(NEVER_CAREFUL)
        self._seen.refresh()
        return self._consultant.require(
            model, lambda ids: [each.id for each in teacher.unseen(ids)]
        )

    def _write(self, change: Callable[[], Any]) -> Any:
        """Training may be starved at any moment, so it never holds the lock."""
        if this_thread.role is Role.IDLE:
            return self._scheduler.submit(Lane.JOBS, partial(self._write, change)).result()
        with self._writing:
            return change()

    def _report_change(self) -> float:
        self.reports.send()
        return UNTIL_WOKEN

    def _reported_versions(self) -> Versions:
        with contextlib.suppress(RedisError):  # The command stands, and a later report tells of it.
            self.reports.send()
        return self.scores.listed()


def _loader(pixels: Callable[[Sequence[str], int], Pixels], side: int) -> PixelLoader:
    return lambda ids: torch.from_numpy(pixels(ids, side))
