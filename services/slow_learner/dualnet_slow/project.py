"""The project whose turn it is: the slow learner, connected to Redis and to its checkpoints."""

import contextlib
import logging
import os
import random
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from redis import RedisError

from dualnet.engine.checkpointing import REQUEST_PATIENCE, STOP_PATIENCE, checkpointing
from dualnet.engine.registry import Registry, Reload
from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.errors import UnavailableError
from dualnet.files import model_folder
from dualnet.files.checkpoints import Checkpoints
from dualnet.model.loading import load_backbone
from dualnet.recipe import MIN_SLOW_IMAGES
from dualnet.runtime.cpu import count_cores
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.interval import Interval
from dualnet.runtime.progress import ProgressLog
from dualnet.schemas import SlowStatus, TeacherStatus
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.images import ImageStore
from dualnet.stores.samples import SampleStore
from dualnet.stores.snapshots import HeldOut, Link, SnapshotBoard
from dualnet.stores.teacher import TeacherStore
from dualnet.training.exchange import SharedWeights
from dualnet.training.loader import Loader, Loading
from dualnet_slow.distillation import Target, favoured
from dualnet_slow.learner import SlowLearner
from dualnet_slow.teacher import SharedTeacher
from dualnet_slow.teaching import STEPS_SHARE, Teaching

IDLE_SECONDS = 0.5
REPORT_SECONDS = 0.5
LOG_SECONDS = 60

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    pixels: Loading
    labels: list[str | None]
    targets: dict[int, Target]


class SlowProject:
    def __init__(
        self, settings: LearnerSettings, id: str, registry: Registry[Any], teacher: SharedTeacher
    ) -> None:
        epoch = model_folder.epoch(settings)  # First, so that a swap of models outdates it.
        self._settings = settings = model_folder.as_made(settings)
        redis = connect(settings.redis_url).within(id)
        self._store, self._images = SampleStore(redis), ImageStore(redis, settings)
        self._store_id = self._store.identify()
        volatile = connect(settings.volatile_redis_url).within(id)
        self._board = SnapshotBoard(volatile, self._store_id)
        base = self._board.fetch("base")
        # A Redis that outlives the service may still hold an earlier model's.
        if base is None or base.stamp.epoch != epoch:
            raise UnavailableError("The slow learner is waiting for the fast learner's weights.")

        self._hardware = Hardware.of(settings, settings.mps)
        self._core_budget = settings.slow_cpu_share * count_cores()
        backbone = load_backbone(settings, settings.backbone_dir)
        self._learner = SlowLearner(backbone, settings, self._hardware)
        for_gpu = self._hardware.loaders > 0
        pixels = partial(self._images.pixels, side=self._learner.input_size, for_gpu=for_gpu)
        self._loader = Loader(lambda ids: torch.from_numpy(pixels(ids)), self._hardware)
        self._next: Batch | None = None
        self._complaining = Interval(LOG_SECONDS, at_once=True)
        self._shared = SharedWeights(backbone.trainable(), base)
        self._link = Link(self._board, self._shared, "slow", self._store.count("start"))
        self._checkpoints = Checkpoints(settings.model_dir / "slow")
        self._unlabeled_seen = 0
        self._resume()
        self._checkpointed_steps = self._learner.steps
        torch.manual_seed(settings.seed + self._learner.steps)
        self._chance = random.Random(settings.seed + self._learner.steps)

        self._exchanging = Interval(settings.exchange_seconds, at_once=True)
        self._scheduler, self._starvation = registry.scheduler, registry.starvation
        self.progress, self._processes = (
            ProgressLog(self._learner.steps),
            self._store.count_process("slow"),
        )
        self._reporting, self._logging = threading.Lock(), Interval(LOG_SECONDS, at_once=True)
        self._reported: SlowStatus | None = None
        self._rested_at, self.is_closed = 0.0, False
        self._training = training = Job(Lane.TRAINING, self._train, STEPS_SHARE)
        self.jobs = [
            training,
            Job(Lane.UPDATE, self._watch),
            checkpointing(
                self._scheduler, training, self._save_changes, settings.checkpoint_seconds
            ),
        ]
        self._teaching, features = None, TeacherStore(redis)
        if settings.has_teacher:
            stores = self._store, self._images, features
            self._teaching = teaching = Teaching(
                settings, self._hardware, *stores, self._learner.distillation, teacher
            )
            self.jobs += [
                Job(Lane.JOBS, teaching.plan),
                Job(Lane.TRAINING, lambda: self._paced(teaching.look)),
            ]
        else:
            features.claim("")

    def prepare(self) -> Steps[None]:
        if self._teaching:
            self._teaching.plan()
        yield None
        self._report()
        log.info("Slow learner ready on %s, at step %d", self._hardware, self._learner.steps)

    def checkpoint(self) -> Steps[Path | None]:
        """A new one, as an old one may be damaged. Starved, it has little to add to the last."""

        def save(is_paused: bool) -> Path | None:
            if is_paused and self._learner.steps and not self.is_closed:
                self._save()
            return self._checkpoints.newest_whole

        return self._scheduler.while_paused(self._training, REQUEST_PATIENCE, save)

    def close(self, keep: bool) -> Steps[None]:
        self.is_closed = True
        yield from self._scheduler.wait_for(self.jobs, STOP_PATIENCE)
        if keep:
            self._save_changes(not self._training.is_running)
            with contextlib.suppress(RedisError):
                self._report()
                self._link.withdraw()

    def settle(self) -> Steps[None]:
        """After a pause, this ends when the status has the last step."""
        yield from self._scheduler.while_paused(
            self._training, REQUEST_PATIENCE, lambda _: self._report()
        )

    def _watch(self) -> float:
        self._report()
        if (base := self._board.stamp("base")) and base.epoch != self._shared.epoch:
            raise Reload("The fast learner has started from new weights")
        return REPORT_SECONDS

    def _train(self) -> float:
        learner = self._learner
        try:
            if learner.lookahead.between_rounds:
                self._exchanging.run(self._exchange)
            rest = self._paced(self._step)
        except torch.OutOfMemoryError:
            if learner.shrink() or self._complaining.due():
                log.warning("The GPU is out of memory. Steps now take %d images", learner.batch)
            rest = IDLE_SECONDS
        if rest == IDLE_SECONDS:
            learner.lookahead.end_round()  # An exchange would wait for it for ever.
            self._next = None  # Its samples may be deleted during a pause.
        return rest

    def _paced(self, work: Callable[[], bool]) -> float:
        """Steps and the teacher together keep within `slow_cpu_share`."""
        wall, cpu = time.monotonic(), time.process_time()
        if wall < self._rested_at:
            return self._rested_at - wall
        if not self._settings.slow_learning or self._store.is_slow_learner_paused() or not work():
            return IDLE_SECONDS
        if self._hardware.device.type == "cpu":
            self._rested_at = wall + (time.process_time() - cpu) / self._core_budget
        return 0

    def _step(self) -> bool:
        """False means that too few images are stored."""
        batch, self._next = self._next or self._draw(), None
        if not batch:
            return False
        if self._loader.works_ahead:
            self._next = self._draw()
        self._learner.step(batch.pixels(), batch.labels, batch.targets)
        self._unlabeled_seen += batch.labels.count(None)
        return True

    def _draw(self) -> Batch | None:
        size, teaching = self._learner.batch, self._teaching
        held_out = self._held_out()
        taught = teaching.to_distil(set(held_out.ids)) if teaching and held_out else {}
        wanted = favoured(taught, size, self._chance)
        drawn = self._store.draw(size, self._settings.slow_newest, self._hidden(held_out), wanted)
        if len(drawn.ids) < min(MIN_SLOW_IMAGES, size):
            return None
        seen = {at: taught[id] for at, id in enumerate(drawn.ids) if id in taught}
        targets = teaching.targets(seen) if teaching else {}
        return Batch(self._loader.start(drawn.ids), drawn.labels, targets)

    def _held_out(self) -> HeldOut | None:
        held_out = self._board.fetch_held_out() if self._settings.needs_held_out else None
        return held_out if held_out and held_out.epoch == self._shared.epoch else None

    def _hidden(self, held_out: HeldOut | None) -> Callable[[str, int], bool]:
        """Labels that are held out, or that the fast learner has yet to decide on."""
        if not self._settings.hides_labels:
            return lambda id, event: False
        if held_out is None:
            return lambda id, event: True
        ids = set(held_out.ids)
        return lambda id, event: id in ids or event > held_out.event

    def _exchange(self) -> None:
        self._link.exchange(self._learner.steps)
        self._learner.distortable = self._board.fetch_distortable()
        if served := self._link.fetch_served():
            self._learner.neighbours.follow(served)

    def _status(self) -> SlowStatus:
        return SlowStatus(
            steps=self._learner.steps,
            loss=self._learner.loss,
            pid=os.getpid(),
            node=socket.gethostname(),
            device=self._hardware.device.type,
            exchange_seconds=round(self._exchanging.spent, 2),
            skipped=self._learner.skipped,
            checkpoint_trouble=self._checkpoints.trouble,
            processes=self._processes,
            starved=self._starvation.is_starved,
            snapshot=self._link.counter,
            fast_snapshot=self._shared.other.stamp.counter,
            unlabeled_seen=self._unlabeled_seen,
            teacher=self._teaching.status() if self._teaching else TeacherStatus(),
        )

    def _report(self) -> None:
        with self._reporting:
            status = self._status()
            self.progress.note(status.steps, status.loss)
            is_learning = self._reported and status.steps != self._reported.steps
            if is_learning and status.loss is not None and self._logging.due():
                log.info(
                    "Step %d, loss %.2f, snapshot %d", status.steps, status.loss, status.snapshot
                )
            if status != self._reported:
                self._store.report(slow=status)
                self._reported = status

    def _save_changes(self, is_paused: bool) -> None:
        if is_paused and self._learner.steps != self._checkpointed_steps:
            self._save()

    def _save(self) -> None:
        self._learner.lookahead.end_round()
        self._checkpoints.save(
            {
                "store": self._store_id,
                "epoch": self._shared.epoch,
                "snapshot": self._link.counter,
                "unlabeled_seen": self._unlabeled_seen,
                "shared": self._shared.state(),
                "learner": self._learner.state(),
            }
        )
        self._checkpointed_steps = self._learner.steps
        log.info("Checkpointed step %d", self._learner.steps)

    def _resume(self) -> None:
        state = self._checkpoints.load()
        if state and (state["store"], state["epoch"]) == (self._store_id, self._shared.epoch):
            self._shared.restore(state["shared"])
            self._learner.restore(state["learner"])
            self._link.counter, self._unlabeled_seen = state["snapshot"], state["unlabeled_seen"]
        elif state:  # After a reset, nothing may be left of the old weights.
            self._checkpoints.clear()


def last_checkpoint(settings: LearnerSettings) -> Path | None:
    """Of a project that is not loaded. One from before a reset does not count."""
    checkpoints = Checkpoints(settings.model_dir / "slow")
    state = checkpoints.load()
    is_current = state and state["epoch"] == model_folder.epoch(settings)
    return checkpoints.newest_whole if is_current else None
