"""Scores an inspector's answers on labelled images."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from dualnet.schemas import Defect, DefectScores, Prediction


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
    passed = sum(row["pass"] for label, row in verdicts.items() if label not in good_classes)
    return DefectScores(
        escapes=passed / len(defective) if defective else None,
        auroc=auroc(good, defective) if good and defective else None,
        recall=_above_threshold(defective),
        false_alarms=_above_threshold(good),
        verdicts={label: dict(row) for label, row in sorted(verdicts.items())},
    )


def is_right(answer: Prediction, label: str) -> bool:
    """An inspector is right about a defective part if it scores above 1, whatever its type."""
    if not (defect := answer.defect):
        return answer.answer == label
    if defect.score is None:
        return False
    return answer.label == label if label in defect.good_classes else defect.score > 1


def auroc(good: Sequence[float], defective: Sequence[float]) -> float:
    """A tie counts half."""
    rising = np.sort(good)
    below = rising.searchsorted(defective, "left") + rising.searchsorted(defective, "right")
    return float(below.mean() / 2 / len(good))


def _above_threshold(scores: Sequence[float]) -> float | None:
    return sum(each > 1 for each in scores) / len(scores) if scores else None
