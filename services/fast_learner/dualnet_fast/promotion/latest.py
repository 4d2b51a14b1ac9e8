"""Serves the latest weights with the trained head, untested, as the paper does."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from typing import Any

from torch import Tensor

from dualnet.errors import NotFoundError
from dualnet.recipe import Recipe
from dualnet.runtime.cpu import Executor
from dualnet.runtime.hardware import PixelLoader
from dualnet.schemas import Labeled, Version
from dualnet.serving.versions import HeadVersion
from dualnet_fast.index.ledger import Changes, Ledger
from dualnet_fast.training.learner import FastLearner


class LatestServing:
    promotions = 0

    def __init__(self, learner: FastLearner, recipe: Recipe, load: PixelLoader) -> None:
        self.ledger = Ledger(recipe, hold_out=False)
        self._learner, self._load = learner, load
        self._serve()
        self.untrained = self.version.network

    @property
    def lag(self) -> int:
        """A label reaches predictions only when its step has been taken and served."""
        return self._learner.backlog or int(self.version.steps < self._learner.steps)

    @property
    def classes(self) -> dict[str, int]:
        return dict(Counter(self.ledger.classes()) - self._learner.backlog_by_class())

    def versions(self) -> list[Version]:
        """Each step makes one, and none is kept."""
        return [Version(name=self.version.name, promoted_at=None, scores=None)]

    def full_name(self, name: str) -> str:
        if name != self.version.name:
            raise NotFoundError(f"No version has the name {name!r} now. Pin 'current'.")
        return name

    def embed(self, samples: Sequence[Labeled], executor: Executor) -> dict[str, Tensor]:
        """Only new samples need features, to be scored by."""
        ids = [each.id for each in samples if each.id not in self.ledger.entries]
        return (
            dict(zip(ids, executor(self.version.embed, self._load(ids)), strict=True))
            if ids
            else {}
        )

    def record(self, samples: Sequence[Labeled], features: Mapping[str, Tensor]) -> Changes:
        return self.ledger.record(samples)

    def forget(self, ids: Set[str]) -> None:
        self.ledger.forget(ids)

    def work(self, updates: int, busy: bool) -> bool:
        # Slow snapshots wait for the next step, so the head is never served on features
        # that it has not seen.
        if stepped := self._learner.step():
            self._serve()
        return stepped

    def _serve(self) -> None:
        self.version = HeadVersion(self._learner.average.copy(), self._learner.steps)

    def state(self) -> dict[str, Any]:
        return {"version": self.version.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self._serve()
