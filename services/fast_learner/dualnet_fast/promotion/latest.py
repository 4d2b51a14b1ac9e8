"""Serves the latest weights with the trained head, untested, as the paper does."""

from typing import Any

from dualnet.serving.encoder import StepEncoder
from dualnet_fast.training.trainer import Trainer


class LatestTrainer(Trainer):
    _is_served = True

    def work(self, busy: bool = False) -> bool:
        # Slow snapshots wait for the next step, so the head is never served on features
        # that it has not seen.
        self.follow()
        if has_news := self.learner.step() or not self._is_served:
            self._serve()
        return has_news

    def catch_up(self) -> bool:
        self.follow()
        return bool(self._index.published.untaught) and self.work()

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.follow()
        self._serve()

    def _serve(self) -> None:
        encoder = StepEncoder(self.learner.average.copy(), self.learner.steps)
        self._is_served = self._index.serve_step(encoder, self.learner.waiting(), self.read)
