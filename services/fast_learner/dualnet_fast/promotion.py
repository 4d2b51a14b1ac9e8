"""Serves tested weights, and shares the fast learner's time between training and trials."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from dualnet.hardware import PixelLoader
from dualnet.recipe import Recipe
from dualnet.schemas import Labeled
from dualnet_fast.calibration import MIN_ROWS, calibrate, scorable
from dualnet_fast.contender import Contender, Pauses
from dualnet_fast.learner import FastLearner
from dualnet_fast.ledger import Changes, Ledger
from dualnet_fast.readout import Calibration, ReadOut
from dualnet_fast.table import Row
from dualnet_fast.trial import Judge
from dualnet_fast.twins import earlier_twins
from dualnet_fast.versions import ReadOutVersion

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
    ) -> None:
        self.ledger = Ledger(recipe, hold_out=True)
        self.version = ReadOutVersion(learner.network.copy(), number=1)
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
        return self.version.number - 1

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

    def record(self, samples: Sequence[Labeled]) -> Changes:
        """The caller holds the lock."""
        table, ids = self.version.table, [sample.id for sample in samples]
        features = {id: table.rows[id].feature for id in ids if id in table.rows}
        # Loading can fail, so it comes before any change.
        Contender(self.version, features, self._load).embed_now(ids)
        twins = earlier_twins(table, samples, features)
        repeats = twins.keys() | {
            id
            for id, label, *_ in samples
            if table.count_near(label, features[id], self._recipe.repeat_distance)
            >= ROWS_NEAR_A_REPEAT
        }
        changes = self.ledger.record(samples, repeats, twins)
        self.version.update(
            {
                id: entry and Row(entry.label, features[id], entry.repeat)
                for id, entry in changes.entries.items()
            }
        )
        self._changes_since_fit.update(entry.label for entry in changes.entries.values() if entry)
        return changes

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
            verdict = yield from self._judge.trial(self._learner.average.copy(), self.version)
        finally:  # An outage of the store ends the trial, and training goes on.
            self.in_trial = False
            self._next_trial_at = start + (self._clock() - start) / self._recipe.promotion_share
        if verdict is None:
            return
        if winner := verdict.winner:
            with self._lock:
                winner.catch_up(self.ledger.entries)
                self.version = winner.version
            self._aim_head()
            log.info("Promoted %s", self.version.name)
        self._defeats = self._defeats + 1 if verdict.candidate_is_worse else 0
        if self._defeats >= self._recipe.promotion_patience:
            self._learner.restart_from(self.version.network)
            self._aim_head()
            self._defeats = 0
            log.info("Candidates keep losing, so training restarts from %s", self.version.name)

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
                return
            summary, rows = version.table.summary(), version.table.select(labels)
        calibration = calibrate(summary, rows, self._recipe.unknown_share).calibration
        with self._lock:
            version.solve(calibration)

    def _aim_head(self) -> None:
        """Held-out labels must not reach training, even through the head."""
        with self._lock:
            table, trained = self.version.table, self.ledger.trained_classes()
            summary, held_out = table.summary(), table.select(self.ledger.held_out())
        ridge = ReadOut.solve(summary.moments_without(held_out), Calibration(HEAD_PENALTY))
        directions = zip(ridge.classes, ridge.coefficients.T, strict=True)
        self._learner.aim_head({label: each for label, each in directions if label in trained})

    def state(self) -> dict[str, Any]:
        return {
            "version": self.version.state(),
            "changes_since_fit": list(self._changes_since_fit.items()),
            "defeats": self._defeats,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Call this first, while the untrained network is served."""
        self.version = ReadOutVersion.restore(self.version.network, state["version"])
        self._changes_since_fit = Counter(dict(state["changes_since_fit"]))
        self._defeats = state["defeats"]
