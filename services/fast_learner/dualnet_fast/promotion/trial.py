"""Decides whether a candidate may replace the served version."""

import functools
import logging
import math
import threading
from collections.abc import Generator
from typing import NamedTuple

from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import TrialScores
from dualnet.serving.calibration import Fit, calibrate, scorable
from dualnet.serving.versions import ReadOutVersion
from dualnet.training.finite_guard import all_finite
from dualnet_fast.index.ledger import Entry, Ledger
from dualnet_fast.promotion.candidate import Candidate, Features, features_of, images_of

MIN_ROWS = 8
"""What two classes of five labels hold out."""
FEW_ROWS = 12

log = logging.getLogger(__name__)


class Verdict(NamedTuple):
    winner: Candidate | None
    """Calibrated, and with all but the latest labels in its table."""
    candidate_is_worse: bool
    scores: TrialScores | None = None


class Judge:
    """Compares leave-one-out losses on the same held-out rows. `lock` guards the ledger."""

    def __init__(
        self,
        untrained: ReadOutVersion,
        ledger: Ledger,
        recipe: Recipe,
        load: PixelLoader,
        lock: threading.Lock,
    ) -> None:
        self._untrained, self._untrained_fingerprint = untrained.network, untrained.fingerprint
        self._untrained_features: Features = {}
        self._ledger, self._load, self._lock = ledger, load, lock
        self._calibrate = functools.partial(calibrate, unknown_share=recipe.unknown_share)

    def is_untrained(self, version: ReadOutVersion) -> bool:
        return version.fingerprint == self._untrained_fingerprint

    def trial(
        self, network: DualNet, served: ReadOutVersion, number: int
    ) -> Generator[None, None, Verdict | None]:
        """Pauses often. None means that too few rows are held out to tell."""

        def enter(network: DualNet, features: Features) -> Candidate:
            return Candidate(ReadOutVersion(network, number), features, self._load)

        with self._lock:
            rows = self._telling_rows()
            holder = enter(served.network, features_of(served, rows))
        if not rows:
            return None
        candidate, images = enter(network, {}), images_of(rows)
        yield from candidate.embed(images)
        sees_all = all(each.any() for each in candidate.features.values())
        if not (is_sound := sees_all and all_finite(network.learned().values())):
            log.warning("Candidate %s is not finite, or gives no features", candidate.version.name)
        contenders = [candidate] if is_sound else []
        if not self.is_untrained(served):
            known = self._untrained_features.keys() & images.values()
            features = {image: self._untrained_features[image] for image in known}
            contenders.append(enter(self._untrained, features))
        if not contenders:
            return Verdict(None, candidate_is_worse=True)

        # Read-outs of the held-out rows alone spare computing a whole table for a loser.
        losses = {}
        for each in (holder, *contenders):
            yield from each.embed(images)
            each.catch_up(rows)
            table = each.version.table
            losses[each] = self._calibrate(table.summary(), table.select(rows)).losses
        if not self.is_untrained(served):
            self._untrained_features = dict(contenders[-1].features)
        best = min(contenders, key=lambda each: losses[each].mean().item())
        is_worse = not is_sound or bool(losses[candidate].mean() > losses[holder].mean())
        won = clearly_lower(losses[best], losses[holder])
        _log("held-out rows", won, best.version, losses[best], served, losses[holder])
        if not won:
            return Verdict(None, is_worse)

        # Training has shown the candidate all the other labels. The served version only makes
        # up for that in the read-out of its whole table.
        yield from best.close_in_on(self._ledger)
        if (fits := self._fit_whole_tables(best, served)) is None:
            return None
        ours, theirs = fits
        won = bool(ours.losses.mean() < theirs.losses.mean())
        _log("whole tables", won, best.version, ours.losses, served, theirs.losses)
        if not won:
            return Verdict(None, candidate_is_worse=True)
        best.version.solve(ours.calibration)
        scores = TrialScores(
            samples=len(ours.losses),
            accuracy=ours.accuracy,
            loss=float(ours.losses.mean()),
            previous_accuracy=theirs.accuracy,
            previous_loss=float(theirs.losses.mean()),
        )
        return Verdict(best, is_worse, scores)

    def _fit_whole_tables(self, rival: Candidate, served: ReadOutVersion) -> list[Fit] | None:
        with self._lock:
            rival.catch_up(self._ledger.entries)
            if not (rows := self._telling_rows()):
                return None
            tables = [
                (each.summary(), each.select(rows)) for each in (rival.version.table, served.table)
            ]
        return [self._calibrate(*each) for each in tables]

    def _telling_rows(self) -> dict[str, Entry]:
        """The held-out rows that can tell versions apart, or none if they are too few."""
        labels = scorable(self._ledger.held_out())
        if len(labels) < MIN_ROWS or len(set(labels.values())) < 2:
            return {}
        return {id: self._ledger.entries[id] for id in labels}


def clearly_lower(losses: Tensor, rival: Tensor) -> bool:
    """Whether the mean gain exceeds its standard error, by a margin that grows as rows get few."""
    gains = rival - losses
    margin = 1 + FEW_ROWS / len(gains)
    return bool(gains.mean() > margin * gains.std() / math.sqrt(len(gains)))


def _log(
    test: str,
    won: bool,
    rival: ReadOutVersion,
    losses: Tensor,
    served: ReadOutVersion,
    to_beat: Tensor,
) -> None:
    log.info(
        "Candidate %s %s on %s: loss %.3f against %.3f for %s, over %d samples",
        *(rival.name, "won" if won else "did not win", test),
        *(losses.mean(), to_beat.mean(), served.name, len(losses)),
    )
