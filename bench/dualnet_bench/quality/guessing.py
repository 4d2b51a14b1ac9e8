"""The case about guesses: what they gain with no training, from pools of several kinds."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Guidance
from dualnet.serving.scorers import ReadOutScorer
from dualnet.training.taught import MOST_UNLABELED
from dualnet_bench.pictures import Picture, of_classes
from dualnet_bench.quality.teacher_cache import TeacherCache
from dualnet_fast.guessing.fit import fit_guesses

SKEW = 30


def skewed(pool: Sequence[Picture], classes: Sequence[str]) -> list[Picture]:
    """The classes shrink by equal ratios, so that the first is 30 times the last."""
    largest = len(of_classes(pool, classes[:1]))
    sizes = (largest / SKEW ** (at / (len(classes) - 1)) for at in range(len(classes)))
    return [
        picture
        for label, size in zip(classes, sizes, strict=True)
        for picture in of_classes(pool, [label])[: max(1, round(size))]
    ]


def bounded(pool: Sequence[Picture]) -> list[Picture]:
    """As the service's is."""
    return random.Random(0).sample(pool, min(len(pool), MOST_UNLABELED))


def with_guesses(
    model: ServedModel,
    labeled: Sequence[Picture],
    pool: Sequence[Picture],
    served: Mapping[str, Tensor],
    teacher: TeacherCache,
) -> ServedModel:
    if not pool:
        return model
    theirs, ours = torch.stack(teacher.features(pool)), torch.stack([served[it.id] for it in pool])
    return guided(model, fit_guesses(model, teacher.by_id(labeled), theirs, ours, "").guidance)


def guided(model: ServedModel, guidance: Guidance | None) -> ServedModel:
    old = model.read_out
    return replace(model, scorer=ReadOutScorer(old.table, old.calibration, guidance))
