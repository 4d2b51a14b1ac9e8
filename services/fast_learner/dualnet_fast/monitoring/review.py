"""The review queue: the unlabelled samples whose labels would teach the most."""

import heapq
import itertools
import threading
import time
import zlib
from collections.abc import Mapping

import torch
from torch import Tensor

from dualnet.recipe import Recipe
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Query, Review, ToReview
from dualnet.serving.answers import answer
from dualnet.serving.readout import ReadOut, distances, gaps
from dualnet_fast.promotion.candidate import CHUNK
from dualnet_fast.promotion.promoted import PromotedServing

INTEREST_SECONDS = 600
SUGGESTIONS = 9
"""The console has a key for each."""

Unlabeled = Mapping[int, str]
"""Ids by their place in the store, oldest first."""


class ReviewQueue:
    """Features cost a forward pass each, so they are computed only while someone is asking."""

    def __init__(self, serving: PromotedServing, recipe: Recipe, load: PixelLoader) -> None:
        self._serving, self._recipe, self._load = serving, recipe, load
        self._lock = threading.Lock()
        self._version = serving.version
        self._pool: Unlabeled = {}
        self._features: dict[int, Tensor] = {}
        self._interest_ends = 0.0

    def review(self, unlabeled: Unlabeled, limit: int, wait: float) -> Review:
        """Choose among those that have features after `wait` seconds at most."""
        deadline = time.monotonic() + wait
        with self._lock:
            self._pool = pool = _pool(unlabeled, self._recipe.review_pool)
            self._features = {at: each for at, each in self._features.items() if at in pool}
            self._interest_ends = deadline + INTEREST_SECONDS
        while self.prepare() and time.monotonic() < deadline:
            pass
        with self._lock:
            version = self._version
            ready = {id: self._features[at] for at, id in pool.items() if at in self._features}
        samples = []
        if ready:
            ids, features = list(ready), torch.stack(list(ready.values()))
            chosen = choose(features, version.readout, limit, self._recipe.repeat_distance)
            queries = [Query(SUGGESTIONS)] * len(chosen)
            predictions = answer(version, self._serving.ledger.classes, features[chosen], queries)
            samples = [
                ToReview(id=ids[at], prediction=prediction)
                for at, prediction in zip(chosen, predictions, strict=True)
            ]
        return Review(samples=samples, considered=len(ready), waiting=len(pool) - len(ready))

    def prepare(self) -> bool:
        """Compute a few of the missing features. False means there was nothing to do."""
        with self._lock:
            if self._version is not self._serving.version:
                self._version, self._features = self._serving.version, {}
            if time.monotonic() > self._interest_ends:
                return False
            missing = (place for place in self._pool if place not in self._features)
            if places := list(itertools.islice(missing, CHUNK)):
                pixels = self._load([self._pool[place] for place in places])
                self._features.update(zip(places, self._version.embed(pixels), strict=True))
            return bool(places)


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
