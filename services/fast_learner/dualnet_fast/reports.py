"""Tells the store how the fast learner is doing, for `GET /status`."""

import os
import socket
import threading

from dualnet.files.checkpoints import Checkpoints
from dualnet.runtime.progress import ProgressLog
from dualnet.runtime.starvation import Starvation
from dualnet.schemas import Acceptance, FastStatus, Served
from dualnet.stores.samples import SampleStore
from dualnet.tags import counted
from dualnet_fast.backbone_migration import BackboneMigration
from dualnet_fast.classifier import Classifier
from dualnet_fast.index import fitting
from dualnet_fast.monitoring.auditor import Auditor
from dualnet_fast.publisher import Publisher
from dualnet_fast.training.session import Training

REPORT_SECONDS = 0.5


class Reports:
    def __init__(
        self,
        store: SampleStore,
        classifier: Classifier,
        training: Training,
        checkpoints: Checkpoints,
        starvation: Starvation,
        migration: BackboneMigration | None,
        publisher: Publisher | None,
        auditor: Auditor,
    ) -> None:
        self._auditor = auditor
        self._store, self._classifier, self._publisher = store, classifier, publisher
        self._training, self._checkpoints, self._migration = training, checkpoints, migration
        self._starvation, self.progress = starvation, ProgressLog(training.status()["steps"])
        self._processes = store.count_process("fast")
        self._sent: tuple[FastStatus, Served, Acceptance] | None = None
        self._one_at_a_time = threading.Lock()

    def send(self) -> float:
        with self._one_at_a_time:
            served, fast = self._served(), self._fast_status()
            if self._publisher:
                self._publisher.flush()
            self.progress.note(fast.steps, fast.loss)
            if (now := (fast, served, self._auditor.acceptance())) != self._sent:
                self._store.report(fast=fast, served=served, acceptance=now[2])
                self._sent = now
        return REPORT_SECONDS

    def _served(self) -> Served:
        now = self._classifier.index.published
        unknown_share, _, drift = self._classifier.index.monitor.drift.verdict()
        keeper = self._classifier.bank_keeper
        if inspection := keeper.status() if keeper else None:
            inspection.drifted = self._classifier.index.monitor.drift.have_parts_drifted(
                now.answering
            )
            drift |= inspection.drifted
        return Served(
            event=now.current.event,
            lag=len(now.untaught),
            fitted=not fitting.is_due(now) and not (inspection and inspection.waiting),
            classes=counted(now.classes),
            model_version=now.answering.version,
            revision=now.answering.revision,
            pinned=now.pinned is not None,
            accuracy=now.accuracy,
            unknown_share=unknown_share,
            drift=drift,
            lighting=self._classifier.index.monitor.drift.light.change,
            inspection=inspection,
        )

    def _fast_status(self) -> FastStatus:
        return FastStatus(
            **self._training.status(),
            pid=os.getpid(),
            node=socket.gethostname(),
            device=self._classifier.model.encoder.network.hardware.device.type,
            checkpoint_trouble=self._checkpoints.trouble,
            processes=self._processes,
            starved=self._starvation.is_starved and self._training.has_turn(),
            promotions=self._classifier.promotions,
            guesses=self._classifier.guesser.report,
            next_model=self._migration.report if self._migration else None,
        )
