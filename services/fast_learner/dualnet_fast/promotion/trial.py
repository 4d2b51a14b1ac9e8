"""Decides whether a candidate may replace the served version."""

import logging
from collections.abc import Generator, Iterable
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.schemas import TrialScores
from dualnet.serving.calibration import Fit, calibrate, clearly_lower, scorable
from dualnet.serving.encoder import Encoder
from dualnet.serving.labels import Labels
from dualnet.serving.model import ServedModel
from dualnet.serving.overflow import Overflow
from dualnet.serving.row import Row
from dualnet.serving.table import Table
from dualnet.training.finite_guard import all_finite
from dualnet_fast.guessing.guesser import Guesser
from dualnet_fast.index.candidate import Candidate, Entries, cache_rows, images_of
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.promotion.evaluator import Evaluator

MIN_ROWS = 8
"""What two classes of five labels hold out."""
AMPLE_ROWS, STRICT, LARGE_CUT = 200, 3, 1 / 3
"""With fewer rows and no guesses, one of many trials would win by luck. So it takes a lead of so
many standard errors, unless the loss is cut by that share."""
EARLIER_SHARES = 1 / 2, 1 / 4, 1 / 8

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    winner: Candidate | None
    """Calibrated, and with all but the latest labels in its table."""
    candidate_is_worse: bool
    scores: TrialScores | None = None


class PromotionGate:
    """Compares leave-one-out losses on the same held-out rows, and on some guesses."""

    def __init__(self, index: LabelIndex, evaluator: Evaluator, guesser: Guesser) -> None:
        self._current, self._embedder = index.current, index.embedder
        self._evaluator, self._guesser = evaluator, guesser

    def trial(self, network: DualNet, number: int) -> Generator[None, None, Verdict | None]:
        """Pauses often. None means that it cannot tell, as when too few rows are held out."""
        model = self._current()
        if not (rows := _telling_rows(model.labels)):
            return None
        cache_rows(model, rows, self._embedder)
        labeled, guessed = rows, self._guesser.to_try_on(model)
        served, rows = model.encoder, {**labeled, **guessed}
        holder, images = Candidate(served, self._embedder), images_of(rows)
        del model  # The trial is long, and the model's table is soon outdated.

        def enter(network: DualNet) -> Candidate:
            return Candidate(Encoder(network, number, served.untrained), self._embedder)

        trained = enter(network)
        yield from self._embedder.prepare(trained.encoder, images)
        sees_all = all(it.any() for it in self._embedder.features(trained.encoder, images).values())
        if not (is_sound := sees_all and all_finite(network.learned().values())):
            log.warning("Candidate %s is not finite, or gives no features", trained.encoder.name)
        candidates = [trained] if is_sound else []
        if served.is_trained:
            candidates.append(enter(served.untrained))
        if not candidates:
            return Verdict(None, candidate_is_worse=True)

        # Read-outs of the held-out rows alone spare computing a whole table for a loser.
        losses = {}
        for each in (holder, *candidates):
            yield from self._embedder.prepare(each.encoder, images)
            each.catch_up(rows)
            losses[each] = self._fit(each.table, rows).losses
        best = min(candidates, key=lambda each: losses[each].mean().item())
        is_worse = not is_sound or bool(losses[trained].mean() > losses[holder].mean())
        is_small = losses[best].mean() > (1 - LARGE_CUT) * losses[holder].mean()
        may_be_luck = best is trained and is_small and not guessed and len(rows) < AMPLE_ROWS
        won = clearly_lower(losses[best], losses[holder], STRICT if may_be_luck else 1)
        won = won and not self._fails_earlier_labels(best, holder, labeled)
        _log("held-out rows", won, best.encoder, losses[best], served, losses[holder])
        if not won:
            return Verdict(None, is_worse)
        for encoder in (best.encoder, served):
            yield from self._evaluator.prepare(encoder, self._current(), self._evaluator.test_set())
        yield from self._guesser.prepare(best.encoder)
        yield from best.close_in_on(self._current)
        return self._compare_whole_tables(best, served, is_worse)

    def _compare_whole_tables(
        self, best: Candidate, served: Encoder, is_worse: bool
    ) -> Verdict | None:
        """Training has shown the candidate all the other labels.

        The served version makes up for that only in the read-out of its whole table.
        """
        model = self._current()
        if model.encoder is not served or not (rows := _telling_rows(model.labels)):
            return None
        best.catch_up(model.labels.entries)
        # The candidate gets its own overflow only once it is served.
        if model.read_out.table.overflow.totals:
            model = replace(model, scorer=model.read_out.changed({}, Overflow()))
        ours, theirs = self._fit(best.table, rows), self._fit(model.read_out.table, rows)
        losses, to_beat = self._with_guesses(best, model, rows) or (ours.losses, theirs.losses)
        won = bool(losses.mean() < to_beat.mean() and ours.losses.mean() < theirs.losses.mean())
        _log("whole tables", won, best.encoder, losses, served, to_beat)
        if not won:
            return Verdict(None, candidate_is_worse=True)
        best.calibration = ours.calibration
        best.guidance = self._guesser.guidance_for(_with(model, best))
        if self._fails_test_set(best, model):
            return Verdict(None, candidate_is_worse=True)
        scores = TrialScores(
            samples=len(ours.losses),
            accuracy=ours.accuracy,
            loss=float(ours.losses.mean()),
            previous_accuracy=theirs.accuracy,
            previous_loss=float(theirs.losses.mean()),
        )
        return Verdict(best, is_worse, scores)

    def _fails_earlier_labels(self, best: Candidate, holder: Candidate, rows: Entries) -> bool:
        """A run of wrong labels holds some of its own out, and would win the trial on those."""
        oldest_first = [id for id in self._current().labels.entries if id in rows]
        for share in EARLIER_SHARES:
            earlier = {id: rows[id] for id in oldest_first[: round(share * len(oldest_first))]}
            labels = scorable({id: entry.label for id, entry in earlier.items()})
            if len(labels) >= MIN_ROWS and len(set(labels.values())) > 1:
                tables = (
                    Table(it.table.width).changed({id: it.table.rows[id] for id in labels})
                    for it in (holder, best)
                )
                theirs, ours = (self._fit(each, labels).losses for each in tables)
                if clearly_lower(theirs, ours):
                    return True
        return False

    def _with_guesses(self, best: Candidate, model: ServedModel, rows: Entries) -> list[Tensor]:
        """Its losses and the model's, with guesses among the rows. Empty if there are none."""
        guessed = self._guesser.to_try_on(model)

        def losses(encoder: Encoder, table: Table) -> Tensor:
            features = self._embedder.features(encoder, images_of(guessed))
            table = table.changed({id: Row(it.label, features[id]) for id, it in guessed.items()})
            return self._fit(table, {**rows, **guessed}).losses

        sides = (best.encoder, best.table), (model.encoder, model.read_out.table)
        return [losses(*side) for side in sides if guessed]

    def _fails_test_set(self, best: Candidate, model: ServedModel) -> bool:
        if not (test_set := self._evaluator.test_set()).answers:
            return False
        challenger = _with(model, best)
        ours = self._evaluator.misses(challenger, test_set)
        theirs = self._evaluator.misses(model, test_set)
        if fails := clearly_lower(theirs, ours):
            log.info(
                "Candidate %s is not promoted: it gets %d of the test set wrong, and %s only %d",
                *(best.encoder.name, ours.sum(), model.version, theirs.sum()),
            )
        return fails

    def _fit(self, table: Table, rows: Iterable[str]) -> Fit:
        model = self._current()
        unknown_share, early = model.recipe.unknown_share, model.encoder.network.early_width
        return calibrate(table.summary(), table.select(rows), unknown_share, early)


def _with(model: ServedModel, candidate: Candidate) -> ServedModel:
    return replace(model, encoder=candidate.encoder, scorer=candidate.scorer)


def _telling_rows(labels: Labels) -> Entries:
    """The held-out rows that can tell versions apart, or none if they are too few."""
    held_out = scorable(labels.held_out)
    if len(held_out) < MIN_ROWS or len(set(held_out.values())) < 2:
        return {}
    return {id: labels.entries[id] for id in held_out}


def _log(
    test: str,
    won: bool,
    candidate: Encoder,
    losses: Tensor,
    served: Encoder,
    to_beat: Tensor,
) -> None:
    log.info(
        "Candidate %s %s on %s: loss %.3f against %.3f for %s, over %d samples",
        *(candidate.name, "won" if won else "did not win", test),
        *(losses.mean(), to_beat.mean(), served.name, len(losses)),
    )
