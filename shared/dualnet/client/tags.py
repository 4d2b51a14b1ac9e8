"""Scores answers that have tags."""

from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from dualnet.schemas import Prediction, TagScore, TagScores


def score_tags(answers: Sequence[tuple[Collection[str], Prediction]]) -> TagScores:
    """Each answer comes with its image's tags."""
    chances = [{each.label: each.probability for each in it.top} for _, it in answers]
    given = [{each.label for each in it.tags or ()} for _, it in answers]
    return summed_up(
        {
            tag: score_tag(
                [tag in tags for tags, _ in answers],
                [it.get(tag, 0) for it in chances],
                [tag in it for it in given],
            )
            for tag in sorted({tag for tags, _ in answers for tag in tags})
        }
    )


def summed_up(per_tag: Mapping[str, TagScore]) -> TagScores:
    return TagScores(
        mean_average_precision=fmean([it.average_precision for it in per_tag.values()] or [0]),
        macro_f1=fmean([it.f1 for it in per_tag.values()] or [0]),
        per_tag=dict(per_tag),
    )


def score_tag(truths: ArrayLike, probabilities: ArrayLike, applied: ArrayLike) -> TagScore:
    """Some image must have the tag. Equal probabilities share their precision."""
    has, chances, says = (
        np.asarray(truths, bool),
        np.asarray(probabilities),
        np.asarray(applied, bool),
    )
    hits, ranks = (
        len(it) - np.sort(it).searchsorted(chances[has]) for it in (chances[has], chances)
    )
    f1 = 2 * (has & says).sum() / (has.sum() + says.sum())
    return TagScore(average_precision=(hits / ranks).mean(), f1=f1, count=int(has.sum()))
