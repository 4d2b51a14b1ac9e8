"""Serves tested weights: a version is replaced only by one that beats it on held-out samples."""

import itertools
import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor

from dualnet.hardware import PixelLoader
from dualnet.recipe import Recipe
from dualnet.schemas import Labeled
from dualnet_fast.judging import Labels, clearly_lower, losses_alone, losses_under, telling_rows
from dualnet_fast.learner import FastLearner
from dualnet_fast.ledger import Changes, Ledger
from dualnet_fast.table import Row
from dualnet_fast.versions import ReadOutVersion

CHUNK = 16

log = logging.getLogger(__name__)

Features = dict[str, Tensor]
"""One network's, by sample id."""
Pauses = Iterator[None]
"""A long job that pauses often, so that its thread can checkpoint, exchange and stop."""


class PromotedServing:
    """The first version is the untrained network, and it competes in every later trial."""

    def __init__(
        self, learner: FastLearner, recipe: Recipe, load: PixelLoader, lock: threading.Lock
    ) -> None:
        self.ledger = Ledger(recipe, hold_out=True)
        self._learner, self._recipe, self._load, self._lock = learner, recipe, load, lock
        self._untrained = learner.network.copy()
        self._untrained_features: Features = {}
        self.version = ReadOutVersion(self._untrained, number=1)
        self._trial: Pauses | None = None
        self._updates_at_last_trial = 0
        self._next_trial_at = 0.0

    @property
    def promotions(self) -> int:
        return self.version.number - 1

    @property
    def lag(self) -> int:
        """The read-out reflects a label as soon as it is recorded."""
        return 0

    @property
    def classes(self) -> dict[str, int]:
        return self.ledger.classes()

    def record(self, samples: Sequence[Labeled]) -> Changes:
        """The caller holds the lock."""
        rows = self.version.table.rows
        features = {sample.id: rows[sample.id].feature for sample in samples if sample.id in rows}
        # Loading can fail, so it comes before any change.
        _finish(self._embed(self.version, [sample.id for sample in samples], features))
        changes = self.ledger.record(samples)
        self.version.update(
            {
                id: None if label is None else Row(label, features[id])
                for id, label in changes.labels.items()
            }
        )
        return changes

    def work(self, updates: int, busy: bool) -> bool:
        """Do a moment's work on a trial if one is due, and on training otherwise."""
        if self.version.needs_calibration:
            self.version.calibrate(self._lock)
        if self._trial is None:
            due = updates - self._updates_at_last_trial >= self._recipe.promotion_interval
            if busy or not due or time.monotonic() < self._next_trial_at:
                return self._learner.step()
            self._updates_at_last_trial = updates
            self._trial = self._within_share(self._try_candidate())
        try:
            next(self._trial)
        except StopIteration:
            self._trial = None
        return True

    def _within_share(self, trial: Pauses) -> Pauses:
        start = time.monotonic()
        yield from trial
        self._next_trial_at = start + (time.monotonic() - start) / self._recipe.promotion_share

    def _try_candidate(self) -> Pauses:
        served = self.version
        with self._lock:
            rows = telling_rows(self.ledger.held_out())
            served_features = {id: served.table.rows[id].feature for id in rows}
        if not rows:
            return
        contenders = {ReadOutVersion(self._learner.average.copy(), served.number + 1): Features()}
        if self.promotions:
            known = self._untrained_features
            self._untrained_features = {id: known[id] for id in rows if id in known}
            contenders[ReadOutVersion(self._untrained, served.number + 1)] = (
                self._untrained_features
            )
        losses = {}
        for contender, features in contenders.items():
            yield from self._embed(contender, rows, features)
            losses[contender] = losses_alone(rows, features)
        best = min(losses, key=lambda contender: losses[contender].mean().item())
        if self._judge("held-out rows", best, losses[best], losses_alone(rows, served_features)):
            yield from self._promote_if_confirmed(best, dict(contenders[best]))

    def _promote_if_confirmed(self, winner: ReadOutVersion, features: Features) -> Pauses:
        """Compare again with whole tables.

        Training has shown the candidate all the other labels. The served version only makes
        up for that in the read-out of its whole table.
        """
        while len(self._missing(features)) > CHUNK:
            yield from self._embed(winner, self._missing(features), features)
        self._catch_up(winner, features)
        winner.calibrate(self._lock)
        yield
        self._catch_up(winner, features)  # So that little is left to do under the lock.
        with self._lock:
            self._catch_up(winner, features)
            rows = telling_rows(self.ledger.held_out())
            if rows and self._judge(
                "whole tables", winner, _losses(winner, rows), _losses(self.version, rows)
            ):
                self.version = winner
                log.info("Promoted %s", winner.name)

    def _judge(self, test: str, rival: ReadOutVersion, losses: Tensor, served: Tensor) -> bool:
        won = clearly_lower(losses, served)
        log.info(
            "Candidate %s %s on %s: loss %.3f against %.3f for %s, over %d samples",
            *(rival.name, "won" if won else "did not win", test),
            *(losses.mean(), served.mean(), self.version.name, len(losses)),
        )
        return won

    def _missing(self, features: Features) -> list[str]:
        return list(self.ledger.entries.copy().keys() - features.keys())

    def _catch_up(self, version: ReadOutVersion, features: Features) -> None:
        labels = {id: entry.label for id, entry in self.ledger.entries.copy().items()}
        _finish(self._embed(version, labels, features))
        rows = version.table.rows
        changes: dict[str, Row | None] = dict.fromkeys(rows.keys() - labels.keys())
        for id, label in labels.items():
            if id not in rows or rows[id].label != label:
                changes[id] = Row(label, features[id])
        if changes:
            version.update(changes)

    def _embed(self, version: ReadOutVersion, ids: Iterable[str], features: Features) -> Pauses:
        """Add the features that are missing."""
        missing = (id for id in ids if id not in features)
        while chunk := list(itertools.islice(missing, CHUNK)):
            features.update(zip(chunk, version.embed(self._load(chunk)), strict=True))
            yield

    def state(self) -> dict[str, Any]:
        return self.version.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.version = ReadOutVersion.restore(self._untrained, state)


def _losses(version: ReadOutVersion, rows: Labels) -> Tensor:
    assert version.readout is not None
    return losses_under(version.readout, rows, version.table.features(rows))


def _finish(job: Pauses) -> None:
    for _ in job:
        pass
