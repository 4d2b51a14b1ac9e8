"""Serves tested weights, and shares the fast learner's time between training and trials."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from torch import Tensor

from dualnet.recipe import Recipe
from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Labeled, Suspect, TrialScores, Version
from dualnet.serving.calibration import MIN_ROWS, calibrate, scorable
from dualnet.serving.near_duplicates import earlier_twins
from dualnet.serving.readout import Calibration, ReadOut
from dualnet.serving.table import Row
from dualnet.serving.versions import ReadOutVersion
from dualnet_fast.frozen import Frozen
from dualnet_fast.index.ledger import Changes, Ledger
from dualnet_fast.migration import unrecorded_history
from dualnet_fast.monitoring.suspects import rank_suspects
from dualnet_fast.promotion.archive import Archive
from dualnet_fast.promotion.candidate import Candidate, Pauses, features_of
from dualnet_fast.promotion.trial import Judge
from dualnet_fast.training.learner import FastLearner

CALIBRATION_ROWS = 1000
REFIT_AFTER = 0.1
"""The share of the table that must have changed, by rows or with all classes alike."""
HEAD_PENALTY = 0.5
"""Stronger than most read-outs', so that training has errors left to learn from."""
ROWS_NEAR_A_REPEAT = 10

log = logging.getLogger(__name__)


class PromotedServing:
    """The first version is the untrained network. Only the winner of a trial replaces one."""

    def __init__(
        self,
        learner: FastLearner,
        recipe: Recipe,
        load: PixelLoader,
        lock: threading.Lock,
        clock: Callable[[], float],
        folder: Path | None,
    ) -> None:
        self.ledger = Ledger(recipe, hold_out=True)
        self.untrained = learner.network.copy()
        self.version = ReadOutVersion(self.untrained, number=1)
        self.history = Archive(self.version.name, folder, recipe.kept_versions)
        self._learner, self._recipe, self._load = learner, recipe, load
        self._lock, self._clock = lock, clock
        self._judge = Judge(self.version, self.ledger, recipe, load, lock)
        self._changes_since_fit: Counter[str] = Counter()
        self.in_trial = False
        self._trial: Pauses = iter(())
        self._updates_at_last_trial = 0
        self._next_trial_at = 0.0
        self._defeats = 0

    @property
    def promotions(self) -> int:
        return self.history.last_number - 1

    @property
    def is_untrained(self) -> bool:
        """Whether the served weights are the first version's, which may have won back."""
        return self._judge.is_untrained(self.version)

    @property
    def lag(self) -> int:
        """The read-out reflects a label as soon as it is recorded."""
        return 0

    @property
    def classes(self) -> dict[str, int]:
        return self.ledger.classes()

    def versions(self) -> list[Version]:
        return [
            each.model_copy(update={"kept": self.history.is_kept(each.name)})
            for each in self.history.versions
        ]

    def full_name(self, name: str) -> str:
        return self.history.find(name).name

    def suspects(self) -> list[Suspect]:
        with self._lock:
            if not (table := self.version.table).rows:
                return []
            summary, calibration = table.summary(), self.version.calibration
        return rank_suspects(summary, calibration)

    def embed(self, samples: Sequence[Labeled], executor: Executor) -> dict[str, Tensor]:
        """Features by id. The caller holds the lock, as for `record` and `forget`."""
        entries = self.ledger.entries
        known = {each.id: entries[each.id] for each in samples if each.id in entries}
        contender = Candidate(self.version, features_of(self.version, known), self._load, executor)
        contender.embed_now({each.id: each.image for each in samples})
        return {each.id: contender.features[each.image] for each in samples}

    def record(self, samples: Sequence[Labeled], features: Mapping[str, Tensor]) -> Changes:
        table, entries = self.version.table, self.ledger.entries
        renamed = {each.id for each in samples if each.renamed}
        given = [each for each in samples if not each.renamed]
        twins = earlier_twins(table, given, features)
        repeats = twins.keys() | {
            id
            for id, label, *_ in given
            if table.count_near(label, features[id], self._recipe.repeat_distance)
            >= ROWS_NEAR_A_REPEAT
        }
        repeats |= {id for id in renamed & entries.keys() if entries[id].repeat}
        changes = self.ledger.record(samples, repeats, twins)
        self.version.update(
            {
                id: entry and Row(entry.label, features[id], entry.repeat)
                for id, entry in changes.entries.items()
            }
        )
        self._changes_since_fit.update(entry.label for entry in changes.entries.values() if entry)
        return changes

    def forget(self, ids: Set[str]) -> None:
        rows = self.version.table.rows
        if labels := {id: rows[id].label for id in ids & rows.keys()}:
            self.ledger.forget(labels)
            self.version.update(dict.fromkeys(labels))
            self._changes_since_fit.update(labels.values())

    def roll_back(self, name: str) -> Pauses:
        """Serve earlier weights with today's labels, and train on from them.

        `work` must not be called meanwhile.
        """
        name, left = self.full_name(name), self.history.find(self.version.name)
        self.in_trial, self._trial = False, iter(())
        if name != left.name:
            kept = Frozen.restore(self.history.load(name), self.untrained, self._recipe)
            assert isinstance(kept.version, ReadOutVersion)
            features = features_of(kept.version, kept.ledger.entries)
            contender = Candidate(kept.version, features, self._load)
            yield from contender.close_in_on(self.ledger)
            self._serve(contender)
            left.rolled_back_at = datetime.now(UTC)
            self._calibrate()
        self._restart_training()
        log.info("Rolled back to %s", name)

    def refit(self) -> None:
        """Let the calibration and the trained head follow the labels."""
        if self._changed_share() > REFIT_AFTER:
            self._calibrate()
            self._aim_head()
        elif not all(map(self._learner.knows, self.ledger.trained_classes())):
            self._aim_head()

    def work(self, updates: int, busy: bool) -> bool:
        """Do a moment's work on a trial if one is due, and on training otherwise."""
        self.refit()
        if not self.in_trial:
            recipe, untested = self._recipe, updates - self._updates_at_last_trial
            allowed = untested >= recipe.promotion_interval and not busy
            allowed &= self._clock() >= self._next_trial_at
            # A win costs a pass over the table, so training first gets as many images.
            ripe = untested * recipe.step_images >= len(self.ledger.entries)
            if not (allowed and ripe) and self._learner.step(new_classes=False):
                return True
            if not allowed:
                return False
            self._updates_at_last_trial = updates
            self.start_trial()
        next(self._trial, None)
        return True

    def start_trial(self) -> None:
        """`work` carries it out."""
        self.in_trial, self._trial = True, self._hold_trial()

    def _hold_trial(self) -> Pauses:
        start = self._clock()
        try:
            candidate, number = self._learner.average.copy(), self.history.last_number + 1
            verdict = yield from self._judge.trial(candidate, self.version, number)
        finally:  # An outage of the store ends the trial, and training goes on.
            self.in_trial = False
            self._next_trial_at = start + (self._clock() - start) / self._recipe.promotion_share
        if verdict is None:
            return
        if winner := verdict.winner:
            self._serve(winner, verdict.scores)
            self._aim_head()
            log.info("Promoted %s", self.version.name)
        self._defeats = self._defeats + 1 if verdict.candidate_is_worse else 0
        if self._defeats >= self._recipe.promotion_patience:
            self._restart_training()
            log.info("Candidates keep losing, so training restarts from %s", self.version.name)

    def _serve(self, successor: Candidate, scores: TrialScores | None = None) -> None:
        """One that has scores has won a trial."""
        with self._lock:
            successor.catch_up(self.ledger.entries)
            left, state = self.version.name, Frozen(self.version, self.ledger).state()
            if scores:
                self.history.add(successor.version.name, scores)
            self.version = successor.version
        self.history.keep(left, state)
        self.history.prune(current=self.version.name)

    def _restart_training(self) -> None:
        self._learner.restart_from(self.version.network)
        self._aim_head()
        self._defeats = 0

    def _changed_share(self) -> float:
        changes, sizes = Counter(dict(self._changes_since_fit)), self.ledger.classes()
        if not sizes:
            return 0
        by_class = sum(changes[label] / size for label, size in sizes.items()) / len(sizes)
        return max(by_class, changes.total() / sum(sizes.values()))

    def _calibrate(self) -> None:
        version = self.version
        with self._lock:
            self._changes_since_fit.clear()
            # Rows that the network was trained on would make it look surer than it is.
            untrained = self.is_untrained
            labels = version.table.spread(CALIBRATION_ROWS) if untrained else self.ledger.held_out()
            if len(labels := scorable(labels)) < MIN_ROWS:
                if len(version.table.rows) < MIN_ROWS:  # What it was fitted to has been deleted.
                    version.solve(Calibration())
                return
            summary, rows = version.table.summary(), version.table.select(labels)
        calibration = calibrate(summary, rows, self._recipe.unknown_share).calibration
        with self._lock:
            version.solve(calibration)

    def _aim_head(self) -> None:
        """Held-out labels must not reach training, even through the head."""
        with self._lock:
            table, trained = self.version.table, self.ledger.trained_classes()
            if not table.rows:
                return
            summary, held_out = table.summary(), table.select(self.ledger.held_out())
        ridge = ReadOut.solve(summary.moments_without(held_out), Calibration(HEAD_PENALTY))
        directions = zip(ridge.classes, ridge.coefficients.T, strict=True)
        self._learner.aim_head({label: each for label, each in directions if label in trained})

    def state(self) -> dict[str, Any]:
        return {
            "version": self.version.state(),
            "changes_since_fit": list(self._changes_since_fit.items()),
            "defeats": self._defeats,
            "history": self.history.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.version = ReadOutVersion.restore(self.untrained, state["version"])
        self.history.restore(state["history"] or unrecorded_history(self.version.name))
        self._changes_since_fit = Counter(dict(state["changes_since_fit"]))
        self._defeats = state["defeats"]
