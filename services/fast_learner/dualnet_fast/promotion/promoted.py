"""Shares the trainer's time between steps and trials, and hands the winners to the index."""

import logging
from collections.abc import Callable
from typing import Any

from dualnet.engine.embedder import Pauses
from dualnet.errors import UnavailableError
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, ReadOut
from dualnet_fast.guessing.guesser import Guesser
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.promotion.evaluator import Evaluator
from dualnet_fast.promotion.trial import PromotionGate, Verdict
from dualnet_fast.training.distortion_check import DistortionCheck
from dualnet_fast.training.learner import FastLearner
from dualnet_fast.training.trainer import Trainer

HEAD_PENALTY = 0.5
"""Stronger than most read-outs', so that training has errors left to learn from."""

log = logging.getLogger(__name__)


class PromotingTrainer(Trainer):
    """The first version is the untrained network. Only the winner of a trial replaces one."""

    def __init__(
        self,
        learner: FastLearner,
        index: LabelIndex,
        clock: Callable[[], float],
        evaluator: Evaluator,
        guesser: Guesser,
    ) -> None:
        super().__init__(learner, index)
        assert index.archive
        self._archive, self._clock, self._recipe = index.archive, clock, index.current().recipe
        self._gate, self._guesser = PromotionGate(index, evaluator, guesser), guesser
        self._distortions = DistortionCheck(index, clock)
        self._trial: Pauses | None = None
        self._updates_at_last_trial = 0
        self._next_trial_at = 0.0
        self._defeats = self._restarts = 0
        self._aimed_for: Calibration | None = Calibration()

    @property
    def in_trial(self) -> bool:
        return self._trial is not None

    def work(self, busy: bool = False) -> bool:
        """While the index is busy, no trial starts: a winner's table could not catch up."""
        self.follow()
        model, updates = self._index.current(), self.updates
        self._follow_model(model)
        if not self.in_trial:
            is_checking = self._distortions.work()
            self.learner.distortable = self._distortions.distortable
            if is_checking:
                return True
            recipe, untested = self._recipe, updates - self._updates_at_last_trial
            allowed = untested >= recipe.promotion_interval and not busy
            allowed &= self._clock() >= self._next_trial_at
            # A win costs a pass over the table, so training first gets as many images.
            ripe = untested * recipe.step_images >= len(model.labels.entries)
            if not (allowed and ripe) and self.learner.step(new_classes=False):
                return True
            if not allowed:
                return False
            self._updates_at_last_trial = updates
            self.start_trial()
        assert self._trial
        next(self._trial, None)
        return True

    def catch_up(self) -> bool:
        self.follow()
        if trial := self._trial:
            next(trial, None)
        return trial is not None

    def start_trial(self) -> None:
        """`work` carries it out."""
        self._trial = self._hold_trial()

    def _hold_trial(self) -> Pauses:
        start = self._clock()
        try:
            network, number = self.learner.average.copy(), self._archive.last_number + 1
            verdict = yield from self._gate.trial(network, number)
        finally:  # An outage of the store ends the trial, and training goes on.
            self._trial = None
            self._next_trial_at = start + (self._clock() - start) / self._recipe.promotion_share
        if verdict:
            self._carry_out(verdict)

    def _carry_out(self, verdict: Verdict) -> None:
        if verdict.winner and verdict.scores:
            try:
                if self._index.promote(verdict.winner, verdict.scores, self.read):
                    self._guesser.adopt(verdict.winner.encoder)
                    log.info("Promoted %s", verdict.winner.encoder.name)
            except UnavailableError as error:
                log.warning("%s is not promoted. %s", verdict.winner.encoder.name, error)
        model = self._index.current()
        self._defeats = self._defeats + 1 if verdict.candidate_is_worse else 0
        if self._defeats >= self._recipe.promotion_patience:
            self.learner.restart_from(model.encoder.network)
            log.info("Candidates keep losing, so training restarts from %s", model.version)
        self._follow_model(model)

    def _follow_model(self, model: ServedModel) -> None:
        """Aim the head anew after a restart, a new calibration, or a new class."""
        learner = self.learner
        if self._restarts != learner.restarts:
            self._restarts, self._defeats = learner.restarts, 0
            self._trial = self._aimed_for = None
        knows_all = all(map(learner.knows, model.labels.trained))
        if self._aimed_for != model.read_out.calibration or not knows_all:
            self._aimed_for = model.read_out.calibration
            self._aim_head(model)

    def _aim_head(self, model: ServedModel) -> None:
        """Held-out labels must not reach training, even through the head."""
        table, labels = model.read_out.table, model.labels
        if table.rows:
            moments = table.summary().moments_without(table.select(labels.held_out))
            ridge = ReadOut.solve(moments, Calibration(HEAD_PENALTY))
            directions = zip(ridge.classes, ridge.coefficients.T, strict=True)
            self.learner.aim_head(
                {label: each for label, each in directions if label in labels.trained}
            )

    def state(self) -> dict[str, Any]:
        return super().state() | {"serving": {"defeats": self._defeats}}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._defeats, self._restarts = state["serving"]["defeats"], self.learner.restarts
        self._aimed_for = self._index.current().read_out.calibration
