"""Scores of predictions."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

CONFIDENCE_BINS = 15


def calibration_error(confidences: Sequence[float], hits: Sequence[bool]) -> float:
    """The mean gap between confidence and accuracy, over equal bins of confidence (ECE)."""
    gaps, _ = np.histogram(
        confidences, CONFIDENCE_BINS, range=(0, 1), weights=np.subtract(hits, confidences)
    )
    return float(np.abs(gaps).sum() / len(hits))


def auroc(known: Sequence[float], strangers: Sequence[float]) -> float:
    """The chance that a stranger scores higher than a known image."""
    return float(roc_auc_score([0] * len(known) + [1] * len(strangers), [*known, *strangers]))
