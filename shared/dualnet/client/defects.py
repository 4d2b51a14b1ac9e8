"""Scores an inspector's answers on labelled images."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel

from dualnet.schemas import Defect


class DefectScores(BaseModel):
    """A figure is None if the images that it needs are missing."""

    auroc: float | None
    """The chance that a defective image scores higher than a good one."""
    recall: float | None
    """The share of the defective images that score above the threshold."""
    false_alarms: float | None
    """The share of the good ones that do."""
    verdicts: dict[str, dict[str, int]]
    """Counts by label, and then by verdict."""


def score_defects(
    answers: Sequence[tuple[str, Defect]], good_classes: Collection[str]
) -> DefectScores:
    """Each answer comes with its image's label."""
    verdicts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    good, defective = list[float](), list[float]()
    for label, defect in answers:
        verdicts[label][defect.verdict] += 1
        if defect.score is not None:
            (good if label in good_classes else defective).append(defect.score)
    return DefectScores(
        auroc=auroc(good, defective) if good and defective else None,
        recall=_above_threshold(defective),
        false_alarms=_above_threshold(good),
        verdicts={label: dict(row) for label, row in sorted(verdicts.items())},
    )


def auroc(good: Sequence[float], defective: Sequence[float]) -> float:
    """A tie counts half."""
    rising = np.sort(good)
    below = rising.searchsorted(defective, "left") + rising.searchsorted(defective, "right")
    return float(below.mean() / 2 / len(good))


def _above_threshold(scores: Sequence[float]) -> float | None:
    return sum(each > 1 for each in scores) / len(scores) if scores else None
