"""The cases about labelling: which images to label, and which labels are wrong."""

import random
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from dualnet.schemas.messages import Labeled
from dualnet.serving.model import ServedModel
from dualnet_bench.pictures import Picture
from dualnet_bench.quality.results import Figures
from dualnet_fast.classifier import Classifier
from dualnet_fast.guessing.opinion import Opinion
from dualnet_fast.monitoring.review import choose
from dualnet_fast.monitoring.sorter import cluster
from dualnet_fast.monitoring.suspects import rank_suspects

ROUND = 20
GROUPS, GROUPED = 50, 1000
MOST_LABELS = 500
FLIPPED_SHARE = 0.05
CHECKED_SHARE = 0.1

Features = Mapping[str, Tensor]
"""The untrained network's, by picture id."""


def teach(classifier: Classifier, pictures: Sequence[Picture], features: Features) -> None:
    classifier.record([Labeled(each.id, str(each.label)) for each in pictures], features=features)
    classifier.refit()


def label_in_rounds(
    classifier: Classifier,
    shuffled: Sequence[Picture],
    test: Sequence[Picture],
    features: Features,
    repeat_distance: float | None,
) -> Figures:
    """Test accuracy by number of labels. With no `repeat_distance`, the picks are random.

    The first round is random either way, so that seeds differ.
    """
    pool, picks, curve = list(shuffled), list(range(ROUND)), Figures()
    tested = torch.stack([features[each.id] for each in test])
    for labels in range(ROUND, min(MOST_LABELS, len(pool)) + 1, ROUND):
        if labels > ROUND and repeat_distance is not None:
            rest = torch.stack([features[each.id] for each in pool])
            picks = choose(rest, classifier.model.read_out.readout, ROUND, repeat_distance)
        teach(classifier, [pool[at] for at in picks], features)
        pool = [each for at, each in enumerate(pool) if at not in picks]
        classes, logits, _ = classifier.model.score(tested)
        best = zip(logits.argmax(dim=1).tolist(), test, strict=True)
        curve[str(labels)] = 100 * sum(classes[at] == each.label for at, each in best) / len(test)
    return curve


def right_in_groups(pictures: Sequence[Picture], features: Tensor) -> float:
    """The percentage that is right when each group gets its most typical image's label."""
    groups = cluster(features.float(), GROUPS)
    right = sum(pictures[at].label == pictures[rows[0]].label for rows in groups for at in rows)
    return 100 * right / len(pictures)


def flip(pictures: Sequence[Picture], chance: random.Random) -> tuple[list[Picture], set[str]]:
    """Give some another class's label, and tell which."""
    classes = sorted({str(each.label) for each in pictures})
    flipped = {
        each.id: each._replace(label=chance.choice([it for it in classes if it != each.label]))
        for each in chance.sample(pictures, max(1, round(FLIPPED_SHARE * len(pictures))))
    }
    return [flipped.get(each.id, each) for each in pictures], set(flipped)


def flips_found(model: ServedModel, flipped: set[str], teacher: Opinion | None = None) -> float:
    ranked = rank_suspects(model, teacher)
    top = ranked[: round(CHECKED_SHARE * len(ranked))]
    return 100 * len(flipped.intersection(each.id for each in top)) / len(flipped)
