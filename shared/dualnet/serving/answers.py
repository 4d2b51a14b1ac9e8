"""Turns a version's scores into predictions."""

import functools
from collections.abc import Callable, Container, Sequence

from torch import Tensor

from dualnet.schemas import Prediction, Query, Ranked
from dualnet.serving.versions import AnyVersion

Allowed = Callable[[str | None], Container[str]]
"""Gives the labels of a task, or of all tasks."""


def answer(
    version: AnyVersion, allowed: Allowed, features: Tensor, queries: Sequence[Query]
) -> list[Prediction]:
    classes, logits, novelties = version.score(features, [query.task for query in queries])
    allowed = functools.cache(allowed)
    predictions = []
    for feature, row, novelty, query in zip(features, logits, novelties, queries, strict=True):
        top = _rank(classes, row, allowed(query.task), query.top_k)
        predictions.append(
            Prediction(
                label=top[0].label if top else None,
                confidence=top[0].probability if top else 0,
                unknown=not top or (novelty or 0) > 1,
                novelty=novelty,
                top=top,
                model_version=version.name,
                similar=version.similar(feature, query.similar) if query.similar else None,
            )
        )
    return predictions


def _rank(classes: list[str], logits: Tensor, allowed: Container[str], count: int) -> list[Ranked]:
    positions = [position for position, label in enumerate(classes) if label in allowed]
    best = logits[positions].softmax(dim=0).topk(min(count, len(positions)))
    return [
        Ranked(label=classes[positions[index]], probability=probability)
        for index, probability in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
