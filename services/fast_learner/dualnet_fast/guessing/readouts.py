"""From the teacher's features to guesses, and from guesses to a read-out of the served ones."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet import ridge
from dualnet.serving.readout import Calibration, ReadOut, Rows, Summary
from dualnet.serving.tag_sets import TagSets

TEACHER_PENALTY = 0.3
SHARPNESS = 12
"""Turns the teacher's ridge scores into probabilities."""
FEW_GUESSES = 5
"""A class with fewer than about this many does not get a whole class's weight."""
PENALTIES = [4.0**power for power in range(-6, 1)]
TUNING_ROWS = 400


class TeacherReadOut:
    """Class-balanced ridge regression, in the dual form, as labels are few.

    `answers` are the served model's, one-hot. They stand where only it has the class.
    """

    def __init__(
        self, labeled: Tensor, targets: Tensor, pool: Tensor, answers: Tensor, sets: TagSets | None
    ) -> None:
        centre = labeled.mean(dim=0)
        labeled, pool = F.normalize(labeled - centre), F.normalize(pool - centre)
        self._among, self._to_pool = labeled @ labeled.T, pool @ labeled.T
        self._labels = F.one_hot(targets, answers.shape[1]).float()
        self._standing = answers * (self._labels.sum(dim=0) == 0)
        self._sets = sets

    def guess(self, left_out: Tensor) -> tuple[Tensor, Tensor]:
        """Without the labels in the mask: the pool's probabilities, and those labels' logits."""
        kept = ~left_out
        scores = self._fit(self._among[kept][:, kept], labels := self._labels[kept])
        logits = scores(self._to_pool[:, kept]).masked_fill(~labels.any(dim=0), -torch.inf)
        guesses = self._standing + (1 - self._standing.sum(dim=1, keepdim=True)) * logits.softmax(1)
        return guesses, scores(self._among[left_out][:, kept])

    def _fit(self, among: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
        """Gives the classes' logits, from images' similarities to the labelled ones."""
        if sets := self._sets:  # Each tag is a yes or a no, which needs an intercept.
            usual = labels.mean(dim=0)
            slopes, _ = ridge.solve(among, labels - usual, TEACHER_PENALTY)
            return lambda alike: SHARPNESS * sets.likelihoods(alike @ slopes + usual)
        weights = 1 / (labels @ labels.sum(dim=0))
        solution, _ = ridge.solve(among, labels, TEACHER_PENALTY * weights.mean() / weights)
        return lambda alike: SHARPNESS * alike @ solution


class StudentReadOut:
    """The table's rows and the pool's together, with the guessed classes weighted alike."""

    def __init__(self, table: Summary, pool: Tensor, guesses: Tensor) -> None:
        best = guesses.argmax(dim=1)
        weights = 1 / (best.bincount()[best] + FEW_GUESSES).double()
        weights /= weights.mean()
        self._weighted = pool.double().T * weights
        both = table._replace(gram=table.gram + table.mean_weight * self._weighted @ pool.double())
        some = slice(None, None, 1 + len(pool) // TUNING_ROWS)
        rows = Rows(pool, best, table.mean_weight * weights).at(some)

        def error(unguessed: ReadOut) -> float:
            """By leave-one-out. The guesses are many, so they choose the penalty."""
            readout = self._with(unguessed, guesses)
            scores = readout.leave_one_out(rows, torch.empty(0), guesses[some]).ridge
            return float((scores - guesses[some]).square().sum(dim=1) @ weights[some])

        self._unguessed = min((ReadOut.solve(both, Calibration(it)) for it in PENALTIES), key=error)

    def given(self, guesses: Tensor) -> ReadOut:
        """Other guesses for the same pool cost no new factorisation."""
        return self._with(self._unguessed, guesses)

    def _with(self, readout: ReadOut, guesses: Tensor) -> ReadOut:
        added = torch.cholesky_solve(self._weighted @ guesses.double(), readout.cholesky)
        return replace(readout, coefficients=readout.coefficients + added)
