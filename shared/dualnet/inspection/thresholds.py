"""Where to draw the line between good and defective, for the aim that the user has set."""

import math
from collections.abc import Collection
from typing import Literal, NamedTuple, Self

import numpy as np

from dualnet.recipe import InspectionSettings
from dualnet.schemas import Verdict

MIN_DEFECTS = 5
TAIL = 0.25
LEAST_TAIL_SCALE = 0.03
"""As a share of the highest good severity."""
LEAST_THRESHOLD = 0.01

Basis = Literal["false_alarm_rate", "target_recall", "cost_ratio"]


class Aim(NamedTuple):
    false_alarm_rate: float
    target_recall: float | None
    cost_ratio: float | None
    review_band: float

    @classmethod
    def of(cls, settings: InspectionSettings) -> Self:
        return cls(*(getattr(settings, name) for name in cls._fields))

    def threshold(
        self, good: Collection[float], defective: Collection[float]
    ) -> tuple[float, Basis]:
        """And the setting that gave it. Two of them need examples of defects."""
        has_examples = len(defective) >= MIN_DEFECTS
        if self.target_recall is not None and has_examples:
            return max(LEAST_THRESHOLD, for_recall(defective, self.target_recall)), "target_recall"
        if self.cost_ratio is not None and has_examples:
            return max(LEAST_THRESHOLD, for_cost(good, defective, self.cost_ratio)), "cost_ratio"
        return for_false_alarms(good, self.false_alarm_rate), "false_alarm_rate"

    def verdict(self, score: float) -> Verdict:
        if abs(score - 1) < self.review_band:
            return "review"
        return "pass" if score <= 1 else "fail"


def for_false_alarms(good: Collection[float], rate: float) -> float:
    """A new good image exceeds the k-th highest of n with a chance of k / (n + 1).

    Beyond the highest, the tail is taken to fall exponentially, as it does below it.
    """
    falling, rank = np.sort(list(good))[::-1], rate * (len(good) + 1)
    tail = math.ceil(TAIL * len(good))
    scale = max(falling[:tail].mean() - falling[tail], LEAST_TAIL_SCALE * falling[0])
    within = np.interp(rank - 1, np.arange(len(good)), falling)
    return max(LEAST_THRESHOLD, float(within + scale * max(0, -math.log(rank))))


def for_recall(defective: Collection[float], recall: float) -> float:
    """With too few examples for that recall, it lies just below them all."""
    rank = (1 - recall) * (len(defective) + 1)
    return 0.999 * float(np.interp(rank - 1, np.arange(len(defective)), sorted(defective)))


def for_cost(good: Collection[float], defective: Collection[float], ratio: float) -> float:
    """It minimises the share of false alarms plus `ratio` times the share of misses."""
    levels = np.unique([0, *good, *defective])
    between = np.append((levels[:-1] + levels[1:]) / 2, 1.001 * levels[-1])[:, None]
    alarms, misses = np.array(list(good)) > between, np.array(list(defective)) <= between
    return float(between[np.argmin(alarms.mean(axis=1) + ratio * misses.mean(axis=1)), 0])
