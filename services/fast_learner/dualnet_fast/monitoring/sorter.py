"""Sorts the unlabelled samples so that a person can label many at once."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.files.state_file import from_raw
from dualnet.schemas import Group, Groups, Neighbour, Neighbours, Prediction
from dualnet.schemas.messages import Query
from dualnet.serving.calibration import MAX_ROWS, left_out, scorable
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import gaps
from dualnet.serving.scorers import ReadOutScorer
from dualnet.stores.samples import SampleStore
from dualnet.stores.teacher import TeacherStore
from dualnet_fast.guessing.consultant import Consultant
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.monitoring.review import NEWEST, Embedded, ReviewQueue

TYPICAL = 0.75


class Sorter:
    def __init__(
        self,
        index: LabelIndex,
        queue: ReviewQueue,
        store: SampleStore,
        teacher: TeacherStore | None,
        consultant: Consultant | None = None,
    ) -> None:
        self._current, self._embedder, self._queue = index.current, index.embedder, queue
        self._store, self._teacher, self._consultant = store, teacher, consultant

    def groups(self, limit: int, wait: float) -> Groups:
        ids, features, waiting = self._by_teacher() or self._by_class_token(wait)
        found = [[ids[at] for at in members] for members in cluster(features, limit)]
        return _largest((Group(ids=each, size=len(each)) for each in found), limit, waiting)

    def confident(self, limit: int, wait: float, least: float) -> Groups:
        """With one class, or too few labels to tell an unknown image, no confidence is earned."""
        model, by_class = self._current(), defaultdict(list)
        ids, features, waiting = self._by_served(model, wait)
        if ids and len(model.read_out.classes) > 1:
            answers = self._typical(model, ids, features).items()
            for id, it in sorted(answers, key=lambda pair: -pair[1].confidence):
                if it.confidence >= least and it.novelty is not None and not it.unknown:
                    by_class[it.answer].append(id)
        found = (Group(ids=each, size=len(each), label=label) for label, each in by_class.items())
        return _largest(found, limit, waiting)

    def similar(self, id: str, limit: int, wait: float, unlabeled: bool) -> Neighbours:
        model = self._current()
        rows = {} if unlabeled else model.read_out.table.rows
        ids, features, waiting = self._by_served(model, wait)
        feature = self._embedder.features(model.encoder, self._store.images_of([id]))[id]
        alike = dict(zip(ids, (features @ feature).tolist(), strict=True)) if ids else {}
        if rows:
            labeled = model.read_out.table.features(rows).float()
            alike.update(zip(rows, (labeled @ feature).tolist(), strict=True))
        alike.pop(id, None)
        nearest = heapq.nlargest(limit, alike, key=alike.__getitem__)
        samples = [Neighbour(id=each, similarity=alike[each]) for each in nearest]
        return Neighbours(samples=samples, waiting=waiting)

    def _typical(
        self, model: ServedModel, ids: list[str], features: Tensor
    ) -> dict[str, Prediction]:
        """Careful answers where there are any, for the images that are typical of the labelled.

        A class that has no name yet is seldom unknown, but most often less familiar than that.
        """
        seen = self._consultant.by_id() if self._consultant else {}
        careful = self._consultant.if_ready(model, seen) if self._consultant else None
        if careful and careful.mix.share >= 0.5:
            features, ids = features[[id in seen for id in ids]], [id for id in ids if id in seen]
            if not ids:
                return {}
            judged = F.normalize(torch.stack([seen[id] for id in ids]).float())
            answers, scorer = (
                careful.answer(features, judged, [Query(1)] * len(ids)),
                careful.teacher,
            )
        else:
            answers, scorer, judged = (
                model.answer(features, [Query(1)] * len(ids)),
                model.read_out,
                features,
            )
        is_typical = are_typical(scorer, judged)
        return {id: it for id, it, holds in zip(ids, answers, is_typical, strict=True) if holds}

    def _by_served(self, model: ServedModel, wait: float) -> Embedded:
        return self._queue.embedded(model, self._store.unlabeled(NEWEST), wait)

    def _by_class_token(self, wait: float) -> Embedded:
        embedded = self._by_served(model := self._current(), wait)
        token = model.encoder.network.class_token
        return embedded._replace(features=token(embedded.features)) if embedded.ids else embedded

    def _by_teacher(self) -> Embedded | None:
        """None if it is the weaker one, or if it has stopped short of some images."""
        if not self._teacher or (status := self._store.status()).fast.guesses.weak_teacher:
            return None
        seen, waiting = self._teacher.of_unlabeled()
        if waiting and (status.slow.paused or status.slow.teacher.trouble):
            return None
        features = {id: from_raw(each, torch.half) for id, each in seen.items()}
        return Embedded.of(features, waiting)


def are_typical(scorer: ReadOutScorer, features: Tensor) -> Tensor:
    """As familiar as most of the labelled images would be, if they were new."""
    if not scorer.readout or not (ids := scorable(scorer.table.spread(MAX_ROWS))):
        return torch.zeros(len(features), dtype=torch.bool)
    usual = left_out(scorer.table, scorer.calibration, ids).novelty_score().quantile(TYPICAL)
    return scorer.readout.evidence(features).novelty_score() <= usual


def cluster(features: Tensor, count: int) -> list[list[int]]:
    """Ward's clusters, at most `count` of them. Each lists its rows from its centre outwards."""
    if len(features) < 2:
        return [[0]] * len(features)
    # A service that never groups is spared its memory.
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    tree = hierarchy.ward(squareform(gaps(features, features).numpy(), checks=False))
    numbers = torch.from_numpy(hierarchy.fcluster(tree, count, "maxclust"))
    clusters = []
    for number in numbers.unique():
        rows = (numbers == number).nonzero()[:, 0]
        typicality = features[rows] @ features[rows].mean(dim=0)
        clusters.append(rows[typicality.argsort(descending=True, stable=True)].tolist())
    return clusters


def _largest(groups: Iterable[Group], limit: int, waiting: int) -> Groups:
    return Groups(groups=heapq.nlargest(limit, groups, key=lambda it: it.size), waiting=waiting)
