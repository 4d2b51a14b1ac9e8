"""The review queue: the unlabelled samples whose labels would teach the most."""

import heapq
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dualnet.engine.embedder import Images
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane
from dualnet.schemas import Review, ToReview
from dualnet.schemas.messages import Query
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import ReadOut, distances, gaps
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.monitoring.examiner import Examiner

NEWEST = 20_000
"""The pool is drawn from so many of the newest unlabelled samples."""
INSPECTED = 200
"""With inspection on, of so many, as each takes a long pass."""
INTEREST_SECONDS = 600
SUGGESTIONS = 9
"""The console has a key for each."""

Unlabeled = Mapping[int, str]
"""Ids by their place in the store, oldest first."""


class Embedded(NamedTuple):
    ids: list[str]
    features: Tensor
    waiting: int
    """Samples that have no features yet."""

    @classmethod
    def of(cls, features: Mapping[str, Tensor], waiting: int) -> Self:
        rows = torch.stack(list(features.values())) if features else torch.empty(0)
        return cls(list(features), rows.float(), waiting)


class ReviewQueue:
    """Features cost a forward pass each, so they are computed only while someone is asking."""

    def __init__(
        self,
        index: LabelIndex,
        images_of: Callable[[Sequence[str]], Images],
        examiner: Examiner | None = None,
    ) -> None:
        self._examiner, self._inspected = examiner, dict[str, str]()
        self._current, self._embedder, self._images_of = index.current, index.embedder, images_of
        self._pool: Images = {}
        self._names: dict[int, str] = {}
        """Of the pool's images, by place."""
        self._interest_ends = 0.0
        self.job = Job(Lane.TRAINING, self._embed_ahead)
        index.listeners.append(self.job.wake)

    def review(self, unlabeled: Unlabeled, limit: int, wait: float) -> Review:
        """Choose among those that have features after `wait` seconds at most."""
        model = self._current()
        if self._examiner and model.inspector and model.inspector.fit:
            return self._by_verdict(self._examiner, model, unlabeled, limit, wait)
        readout, samples = model.read_out.readout, []
        ids, features, waiting = self.embedded(model, unlabeled, wait)
        if ids:
            chosen = choose(features, readout, limit, model.recipe.repeat_distance)
            predictions = model.answer(features[chosen], [Query(SUGGESTIONS)] * len(chosen))
            samples = [
                ToReview(id=ids[at], prediction=prediction)
                for at, prediction in zip(chosen, predictions, strict=True)
            ]
        return Review(samples=samples, considered=len(ids), waiting=waiting)

    def embedded(self, model: ServedModel, unlabeled: Unlabeled, wait: float) -> Embedded:
        """The pool's features, as far as there are any after `wait` seconds at most."""
        deadline = time.monotonic() + wait
        ids, names = _pool(unlabeled, model.recipe.review_pool), self._names
        new = self._images_of([id for place, id in ids.items() if place not in names])
        self._names = names = {place: names.get(place) or new[id] for place, id in ids.items()}
        self._pool = pool = {id: names[place] for place, id in ids.items()}
        self._interest_ends = deadline + INTEREST_SECONDS
        for _ in self._embedder.prepare(model.encoder, pool):
            if time.monotonic() >= deadline:
                break
        self.job.wake()
        ready = self._embedder.ready(model.encoder, pool)
        return Embedded.of(ready, len(pool) - len(ready))

    def _by_verdict(
        self, examiner: Examiner, model: ServedModel, unlabeled: Unlabeled, limit: int, wait: float
    ) -> Review:
        """Parts that got `review` come first, and then those nearest to the threshold."""
        deadline = time.monotonic() + wait
        self._inspected = pool = dict(
            self._images_of(list(unlabeled.values())[: -INSPECTED - 1 : -1])
        )
        self._interest_ends = deadline + INTEREST_SECONDS
        for _ in examiner.prepare(model, pool):
            if time.monotonic() >= deadline:
                break
        self.job.wake()
        findings = examiner.findings(model, pool)

        def rank(id: str) -> tuple[int, float]:
            defect = findings[id].defect
            return ["review", "fail", "pass"].index(defect.verdict), abs((defect.score or 0) - 1)

        chosen = {id: pool[id] for id in heapq.nsmallest(limit, findings, key=rank)}
        samples = []
        for id, feature in self._embedder.features(model.encoder, chosen).items():
            [prediction] = model.answer(feature[None], [Query(SUGGESTIONS)], {0: findings[id]})
            samples.append(ToReview(id=id, prediction=prediction))
        return Review(samples=samples, considered=len(findings), waiting=len(pool) - len(findings))

    def _embed_ahead(self) -> float:
        if time.monotonic() >= self._interest_ends:
            return UNTIL_WOKEN
        model = self._current()
        for _ in self._examiner.prepare(model, self._inspected) if self._examiner else ():
            return 0
        return 0 if self._embedder.prepare_some(model.encoder, self._pool) else UNTIL_WOKEN


def choose(
    features: Tensor, readout: ReadOut | None, count: int, repeat_distance: float
) -> list[int]:
    """Each pick is doubtful itself, and brings a label nearer to many other doubtful samples.

    What an earlier pick has covered counts no more, so the picks vary. Repeats of one come last.
    """
    doubts, nearest = _doubts(features, readout)
    apart = gaps(features, features).square()
    uncovered, is_repeat = nearest.square(), torch.zeros(len(features), dtype=torch.bool)

    def priority(at: int) -> tuple[bool, float, int]:
        gain = doubts[at] * ((uncovered - apart[at]).clamp(min=0) @ doubts)
        return bool(is_repeat[at]), -float(gain), at

    # Gains only fall, so a sample that still leads when its gain is renewed is the best.
    queue, chosen = sorted(map(priority, range(len(features)))), list[int]()
    while queue and len(chosen) < count:
        renewed = priority(at := heapq.heappop(queue)[-1])
        if queue and renewed > queue[0]:
            heapq.heappush(queue, renewed)
            continue
        chosen.append(at)
        uncovered = uncovered.minimum(apart[at])
        is_repeat |= apart[at] < repeat_distance**2
    return chosen


def _doubts(features: Tensor, readout: ReadOut | None) -> tuple[Tensor, Tensor]:
    """From 0 when sure to 1 for a tie or an unknown. And the distance to the nearest label."""
    whole = torch.ones(len(features))
    if readout is None:
        return whole, 2 * whole
    nearest = distances(readout.members, features).amin(dim=1)
    if len(readout.classes) < 2:
        return whole, nearest
    logits, novelty = readout.score(features)
    first, second = logits.softmax(dim=1).topk(2).values.float().T
    doubts = 1 - (first - second)
    return doubts if novelty is None else doubts.masked_fill(novelty > 1, 1), nearest


def _pool(unlabeled: Unlabeled, size: int) -> Unlabeled:
    """Shuffled the same way each time, so that a part is a fair sample and features are reused."""

    def shuffle(place: int) -> int:
        return zlib.crc32(unlabeled[place].encode())

    places = list(unlabeled)
    cut = max(0, len(places) - size // 2)
    chosen = places[cut:] + heapq.nsmallest(size - size // 2, places[:cut], key=shuffle)
    return {place: unlabeled[place] for place in sorted(chosen, key=shuffle)}
