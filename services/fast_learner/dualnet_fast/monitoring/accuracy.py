"""Test, then train: what the model said of each labelled sample just before it learned it."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from dualnet.schemas import Recall, Stretch
from dualnet.schemas.messages import Labeled
from dualnet.tags import tags_in

PER_CLASS = 100
"""A window over all classes would hold only the one that was sent last."""
STRETCHES = 500
SHORTEST, LONGEST, SECONDS = 10, 100, 60
"""A stretch ends at its longest, or at its shortest if it has lasted that long."""


class _Stretch(NamedTuple):
    began: float
    ended: float
    hits: int
    labels: int

    def is_over(self, now: float) -> bool:
        return self.labels >= (SHORTEST if now - self.began > SECONDS else LONGEST)


class Scorecard:
    """The windows follow corrections, renames and deletions. The history stays as it was."""

    def __init__(self, per_class: int = PER_CLASS) -> None:
        self._per_class = per_class
        self._windows: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """Predicted classes by label and id, oldest first."""
        self._labels: dict[str, str] = {}
        self._stretches: deque[_Stretch] = deque(maxlen=STRETCHES)
        self._hits = 0

    @property
    def count(self) -> int:
        return len(self._labels)

    @property
    def accuracy(self) -> float | None:
        return self._hits / self.count if self.count else None

    def score(self, sample: Labeled, predicted: str) -> None:
        self._add(sample.id, sample.label, predicted)
        now, hit = time.time(), predicted == sample.label
        if not self._stretches or self._stretches[-1].is_over(now):
            self._stretches.append(_Stretch(now, now, 0, 0))
        began, _, hits, labels = self._stretches[-1]
        self._stretches[-1] = _Stretch(began, now, hits + hit, labels + 1)

    def correct(self, sample: Labeled) -> None:
        if self._labels.get(sample.id, sample.label) != sample.label:
            self._add(sample.id, sample.label, self._remove(sample.id))

    def rename(self, old: str, new: str) -> None:
        for label, window in self._windows.items():
            for id in [id for id, predicted in window.items() if predicted == old]:
                window[id] = new
                self._hits += (label == new) - (label == old)

    def forget(self, ids: Iterable[str]) -> None:
        for id in self._labels.keys() & ids:
            self._remove(id)

    def only(self, ids: Container[str]) -> "Scorecard":
        """It has no history, which is not kept by sample."""
        part = Scorecard()
        scored = [row for row in self.state()["scored"] if row[0] in ids]
        part.restore({"scored": scored, "stretches": []})
        return part

    def confusion(self) -> dict[str, dict[str, int]]:
        return {label: Counter(window.values()) for label, window in sorted(self._windows.items())}

    def recalls(self) -> dict[str, Recall]:
        hits, sizes = Counter[str](), Counter[str]()
        for label, window in self._windows.items():
            for predicted in window.values():
                sizes.update(tags_in(label))
                hits.update({*tags_in(label)} & {*tags_in(predicted)})
        return {
            it: Recall(recall=hits[it] / size, count=size) for it, size in sorted(sizes.items())
        }

    def history(self) -> list[Stretch]:
        return [
            Stretch(time=ended, accuracy=hits / labels, count=labels)
            for _, ended, hits, labels in self._stretches
        ]

    def _add(self, id: str, label: str, predicted: str) -> None:
        self.forget([id])
        window = self._windows[label]
        window[id], self._labels[id] = predicted, label
        self._hits += predicted == label
        if len(window) > self._per_class:
            self._remove(next(iter(window)))

    def _remove(self, id: str) -> str:
        label = self._labels.pop(id)
        predicted = self._windows[label].pop(id)
        self._hits -= predicted == label
        if not self._windows[label]:
            del self._windows[label]
        return predicted

    def state(self) -> dict[str, Any]:
        scored = [(id, label, self._windows[label][id]) for id, label in self._labels.items()]
        return {"scored": scored, "stretches": list(self._stretches)}

    def restore(self, state: dict[str, Any]) -> None:
        for row in state["scored"]:
            self._add(*row)
        self._stretches.extend(_Stretch(*each) for each in state["stretches"])
