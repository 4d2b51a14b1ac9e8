"""Estimates the accuracy on ordinary new images, which the labelled ones may be far from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from dualnet.schemas import Estimate, Guesses
from dualnet.serving.calibration import MAX_ROWS, left_out, scorable
from dualnet.serving.model import ServedModel
from dualnet_fast.monitoring.audits import Checked

FEWEST = 20
Z = 1.96
RECENT_AUDITS, RECENT_LABELS = 500, 0.5
"""An audit counts while it is among so many, and the model had this share of today's labels."""
OTHER_SHOTS = 5
"""The low end leaves so many look-alikes out with each label, as they may show the same object."""
UNSURE = 1.5
"""Labels that are not random count for this many times less."""
MOST_SURPRISE = 3
"""Confidence is calibrated on the labelled images. For far harder or far easier ones, the errors
may be up to this many times more or fewer than it says."""


class LeftOut(NamedTuple):
    """Of the labelled samples, each predicted from the others."""

    accuracy: float
    confidence: float
    apart: float
    """The accuracy without `OTHER_SHOTS`."""
    labels: int


def on_labels(model: ServedModel, guesses: Guesses) -> LeftOut | None:
    table, calibration = model.read_out.table, model.read_out.calibration
    # Rows that the network was trained on would make it look better than it is.
    labels = (
        model.labels.held_out
        if model.encoder.is_trained or not table.rows
        else table.spread(MAX_ROWS)
    )
    ids = [id for id in scorable(labels) if not table.rows[id].repeat]
    if len(ids) < FEWEST // 2 or len(model.classes) < 2:
        return None
    rows, sizes = table.select(ids), model.labels.classes()
    # The rows are spread evenly over the classes, and new images are not.
    weights = rows.weights.new_tensor([sizes[table.rows[id].label] for id in ids])
    weights /= rows.targets.bincount()[rows.targets]

    def scored(alike: int) -> tuple[float, float]:
        logits, _ = left_out(table, calibration, ids, alike).score(calibration)
        confidences, best = logits.softmax(dim=1).max(dim=1)
        hits = (best == rows.targets).double()
        return float(weights @ hits / weights.sum()), float(weights @ confidences / weights.sum())

    (accuracy, confidence), (apart, _) = scored(0), scored(OTHER_SHOTS)
    if guesses.followed and (guided := guesses.accuracy) is not None:
        return LeftOut(guided, guided, guided - max(0, accuracy - apart), len(ids))
    return LeftOut(accuracy, confidence, apart, len(ids))


def estimate(
    model: ServedModel,
    labeled: LeftOut | None,
    checked: Sequence[Checked],
    inputs: Tensor,
    unlabeled: int,
) -> Estimate | None:
    """`inputs` are features of new images, which stand for so many `unlabeled` ones."""
    stored = len(model.labels.entries)
    audits = [it for it in checked[-RECENT_AUDITS:] if it.labels >= RECENT_LABELS * stored]

    def with_hard_labels(accuracy: float, labels: float, others: int) -> float:
        """People label the hardest images first, and what is left is easier than new images."""
        chosen = max(0, stored - len(checked))
        return min(accuracy, accuracy + (labels - accuracy) * chosen / (chosen + others))

    if len(audits) >= FEWEST:
        hits = sum(each.quick[0] == each.label for each in audits) / len(audits)
        accuracy = (
            with_hard_labels(hits, labeled.accuracy, unlabeled + len(checked)) if labeled else hits
        )
        basis = f"{len(audits)} checks of random images"
        return _between(accuracy, accuracy, hits, len(audits), len(audits), basis)
    if not labeled:
        return None
    basis, size = f"{labeled.labels} labels, each left out in turn", labeled.labels / UNSURE
    if len(inputs) < FEWEST:
        basis += ". It holds only if new images are like those"
        return _between(
            labeled.accuracy, labeled.apart, labeled.accuracy, size, labeled.labels, basis
        )
    doubt = 1 - float(model.score(inputs).logits.softmax(dim=1).amax(dim=1).mean())
    surprise = doubt / max(1 - labeled.confidence, 0.01)
    surprise = min(max(surprise, 1 / MOST_SURPRISE), MOST_SURPRISE)
    believed = 1 - doubt + (labeled.accuracy - labeled.confidence) / max(surprise, 1)
    usual = with_hard_labels(believed, labeled.accuracy, max(unlabeled, len(inputs)))
    basis += f", and the model's confidence in {len(inputs)} new images"
    surprised = usual - doubt * (surprise - 1)
    worst, best = min(usual, surprised), max(believed, surprised)
    return _between(
        (usual + surprised) / 2, worst, best, min(size, 2 * len(inputs)), labeled.labels, basis
    )


def _between(
    accuracy: float, worst: float, best: float, size: float, count: int, basis: str
) -> Estimate:
    low, high = _wilson(min(worst, accuracy), size, -Z), _wilson(max(best, accuracy), size, Z)
    return Estimate(accuracy=min(max(accuracy, 0), 1), low=low, high=high, count=count, basis=basis)


def _wilson(share: float, size: float, z: float) -> float:
    share, extra = min(max(share, 0), 1), z**2 / size
    spread = z * math.sqrt((share * (1 - share) + extra / 4) / size)
    return min(max((share + extra / 2 + spread) / (1 + extra), 0), 1)
