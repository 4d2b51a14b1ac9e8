"""Where to draw the line between good and defective, for the aim that the user has set."""

import math
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dualnet.recipe import InspectionSettings
from dualnet.schemas import Verdict

MIN_DEFECTS = 5
TAIL = 0.25
LEAST_TAIL_SCALE = 0.03
"""As a share of the highest good severity."""
LEAST_THRESHOLD = 0.005
DOUBTED_SHARE = 0.15
"""Of good parts. Those that score highest get `review`, as many defects look no worse."""
LEAST_DOUBT = 1.1
"""Times the good parts' median. Where they are all alike, none needs a look."""
ODD_CHANCE, MOST_ODD = 0.005, 0.1

Basis = Literal["false_alarm_rate", "target_recall", "cost_ratio"]


class Aim(NamedTuple):
    false_alarm_rate: float
    target_recall: float | None
    cost_ratio: float | None
    review_band: float | None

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

    def band(self, good: Collection[float]) -> "Band":
        """From the good photos' scores."""
        if self.review_band is not None:
            return Band(1 - self.review_band, 1 + self.review_band)
        usual = max(for_false_alarms(good, DOUBTED_SHARE), LEAST_DOUBT * np.median(list(good)))
        return Band(min(float(usual), 1), 1)


class Band(NamedTuple):
    """The scores that get the verdict `review`."""

    low: float
    high: float

    def verdict(self, score: float) -> Verdict:
        return "pass" if score <= self.low else "fail" if score > self.high else "review"


def defect_share(score: Tensor, band: Band) -> Tensor:
    """Of an answer's probability: 0 for a pass, 1 for a fail, and a half at the threshold."""
    rising = 0.499 * ((score - band.low) / max(1 - band.low, 1e-6)).clamp(0, 1)
    return torch.where(score > band.high, 1, torch.where(score > 1, 0.501, rising))


def without_odd(good: Mapping[str, float]) -> list[str]:
    """The ids, less the few whose severity the others' tail would hardly ever reach."""
    rising = sorted(good, key=good.__getitem__)
    for count in range(max(1, int(MOST_ODD * len(good))), 0, -1):
        others = [good[id] for id in rising[:-count]]
        if len(others) > 4 and good[rising[-count]] > for_false_alarms(
            others, ODD_CHANCE / len(good)
        ):
            return rising[:-count]
    return rising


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
