"""Serves the latest weights with the trained head, untested, as the paper does."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dualnet.recipe import Recipe
from dualnet.schemas import Labeled
from dualnet_fast.learner import FastLearner
from dualnet_fast.ledger import Changes, Ledger
from dualnet_fast.versions import HeadVersion


class LatestServing:
    promotions = 0

    def __init__(self, learner: FastLearner, recipe: Recipe) -> None:
        self.ledger = Ledger(recipe, hold_out=False)
        self._learner = learner
        self._serve()

    @property
    def lag(self) -> int:
        """A label reaches predictions only when its step has been taken and served."""
        return self._learner.backlog or int(self.version.steps < self._learner.steps)

    @property
    def classes(self) -> dict[str, int]:
        return dict(Counter(self.ledger.classes()) - self._learner.backlog_by_class())

    def record(self, samples: Sequence[Labeled]) -> Changes:
        return self.ledger.record(samples)

    def work(self, updates: int, busy: bool) -> bool:
        # Slow snapshots wait for the next step, so the head is never served on features
        # that it has not seen.
        if stepped := self._learner.step():
            self._serve()
        return stepped

    def _serve(self) -> None:
        self.version = HeadVersion(self._learner.average.copy(), self._learner.steps)

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        self._serve()
