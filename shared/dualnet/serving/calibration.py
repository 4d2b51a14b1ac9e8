"""Sets a read-out's few free numbers by leave-one-out, so that no user has to."""

import bisect
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.serving.near_duplicates import merge_near_duplicates
from dualnet.serving.readout import Calibration, Evidence, ReadOut, Rows, Summary
from dualnet.serving.table import Table
from dualnet.serving.tag_sets import TagSets

PENALTIES = [4.0**power for power in range(-5, 4)]
NEARNESSES = [0, 0.25, 0.5, 1, 2, 4, 8]
TEMPERATURES = [2 ** (step / 4) for step in range(-40, 9)]
MIN_ROWS = 5
MAX_ROWS = 1000
FEW_ROWS = 12


class Fit(NamedTuple):
    calibration: Calibration
    losses: Tensor
    """Each row's leave-one-out log loss, scaled so that their mean weighs all classes alike."""
    accuracy: float
    """By leave-one-out too, and with all classes alike."""


def scorable(labels: Mapping[str, str]) -> dict[str, str]:
    """The rows that leave another of their class behind when left out."""
    counts = Counter(labels.values())
    return {id: label for id, label in labels.items() if counts[label] > 1}


def calibrate(table: Summary, rows: Rows, unknown_share: float, early_width: int = 0) -> Fit:
    """The rows must be scorable, and the network must not have been trained on them.

    The last `early_width` columns tell of colour and texture. Few labels are misled by them
    unless that is how their classes differ, so the rows decide whether to ignore them.
    """
    merged, nearest = merge_near_duplicates(table, rows)

    @functools.cache
    def at(penalty: float, ignored: int) -> Evidence:
        readout = ReadOut.solve(table, Calibration(penalty, ignored=ignored))
        return readout.leave_one_out(merged, nearest)

    def best_of(penalties: list[float], widths: list[int]) -> Fit:
        choices = list(itertools.product(penalties, widths))
        if sets := TagSets.of(table.classes):
            choices = [min(choices, key=lambda it: sets.loss(at(*it).ridge, rows.targets))]
        fits = (
            at_best_temperature(
                at(penalty, ignored), rows, Calibration(penalty, nearness, ignored=ignored)
            )
            for penalty, ignored in choices
            for nearness in NEARNESSES
        )
        return min(fits, key=lambda each: each.losses.sum().item() + _doublings(each.calibration))

    default = Calibration()
    if len(rows.targets.unique()) == 1:  # Nothing to tell apart, so nothing to choose by.
        best = judge(at(default.penalty, default.ignored), rows, default)
    else:
        # Where the rows stand for many more samples, these need less of a penalty.
        share = torch.cat(table.weights).mean().item() / table.mean_weight
        # One choice after the other needs half the solutions that all pairs would.
        ignored = best_of([share * default.penalty], [0, early_width]).calibration.ignored
        best = best_of([share * each for each in PENALTIES], [ignored])
    chosen = best.calibration
    limit = _limit(at(chosen.penalty, chosen.ignored).novelty_score(), _shares(rows), unknown_share)
    return best._replace(calibration=chosen._replace(novelty_limit=limit))


def left_out(
    table: Table, calibration: Calibration, ids: Iterable[str], alike: int = 0
) -> Evidence:
    """What a read-out would say of each row, without it and its near-duplicates.

    So many more of the most `alike` rows of its class are left out too.
    """
    summary = table.summary()
    merged = merge_near_duplicates(summary, table.select(ids), alike)
    return ReadOut.solve(summary, calibration).leave_one_out(*merged)


def judge(evidence: Evidence, rows: Rows, calibration: Calibration) -> Fit:
    shares, logits = _shares(rows), evidence.logits(calibration)
    smoothing = 1 / len(shares)  # It keeps a few lucky rows from justifying certainty.
    losses = F.cross_entropy(logits, rows.targets, reduction="none", label_smoothing=smoothing)
    hits = logits.argmax(dim=1) == rows.targets
    return Fit(calibration, losses * shares * len(shares), float(shares[hits].sum()))


def at_best_temperature(evidence: Evidence, rows: Rows, calibration: Calibration) -> Fit:
    def at(step: int) -> Fit:
        return judge(evidence, rows, calibration._replace(temperature=TEMPERATURES[step]))

    def loss_rises_after(step: int) -> bool:
        return bool(at(step).losses.sum() < at(step + 1).losses.sum())

    return at(bisect.bisect(range(len(TEMPERATURES) - 1), False, key=loss_rises_after))


def with_own_limit(
    calibration: Calibration, table: Summary, rows: Rows, unknown_share: float
) -> ReadOut:
    """A read-out of another table, for which only the limit of the known is fitted anew."""
    readout = ReadOut.solve(table, calibration)
    scores = readout.leave_one_out(*merge_near_duplicates(table, rows)).novelty_score()
    limit = _limit(scores, _shares(rows), unknown_share)
    return replace(readout, calibration=calibration._replace(novelty_limit=limit))


def misses(scores: Tensor, targets: Tensor) -> Tensor:
    return (scores.argmax(dim=1) != targets).float()


def clearly_lower(losses: Tensor, to_beat: Tensor, errors: float = 1) -> bool:
    """Whether the mean gain exceeds so many standard errors, and more as the rows get few."""
    gains = to_beat - losses
    margin = errors + FEW_ROWS / len(gains)
    return bool(gains.mean() > margin * gains.std() / math.sqrt(len(gains)))


def _shares(rows: Rows) -> Tensor:
    """They add up to 1, and each class's to as much as any other's."""
    shares = rows.weights / rows.targets.bincount(rows.weights)[rows.targets]
    return shares / shares.sum()


def _doublings(chosen: Calibration) -> float:
    """How far a choice is from the default. Few rows can be fitted by luck, so distance costs."""
    default = Calibration()
    ratios = chosen.penalty / default.penalty, (chosen.nearness + 1) / (default.nearness + 1)
    return sum(abs(math.log2(ratio)) for ratio in ratios)


def _limit(scores: Tensor, shares: Tensor, unknown_share: float) -> float:
    """The value that only that share of rows exceed, with a margin that fades as rows come."""
    values, order = scores.sort(descending=True)
    quantile = values[shares[order].cumsum(dim=0) > unknown_share][0]
    return float(quantile + 2 * values.std() / math.sqrt(len(values)))
