"""Serves the latest weights with the trained head, untested, as the paper does."""

from typing import Any

from dualnet.schemas import Guesses
from dualnet.serving.encoder import StepEncoder
from dualnet_fast.guessing.opinion import Opinion
from dualnet_fast.index.index import LabelIndex
from dualnet_fast.training.trainer import Trainer


class LatestServing:
    promotions = 0
    guesses = Guesses()
    opinion = Opinion()

    def __init__(self, trainer: Trainer, index: LabelIndex) -> None:
        self._trainer, self._index = trainer, index
        self._is_served = True

    def work(self, busy: bool) -> bool:
        # Slow snapshots wait for the next step, so the head is never served on features
        # that it has not seen.
        if has_news := self._trainer.learner.step() or not self._is_served:
            self._serve()
        return has_news

    def catch_up(self) -> bool:
        return bool(self._index.published.untaught) and self.work(busy=False)

    def _serve(self) -> None:
        learner = self._trainer.learner
        encoder = StepEncoder(learner.average.copy(), learner.steps)
        self._is_served = self._index.serve_step(encoder, learner.waiting(), self._trainer.read)

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        self._trainer.follow(self._index.published)
        self._serve()
