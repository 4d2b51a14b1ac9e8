"""The fast learner's Ray actor."""

import asyncio
from typing import TYPE_CHECKING

from dualnet.learner_actor import LearnerActor
from dualnet.schemas import Prediction, Query
from dualnet.settings import Settings

if TYPE_CHECKING:
    from dualnet_fast.worker import FastWorker


class FastLearnerActor(LearnerActor["FastWorker"]):
    def __init__(self, settings: Settings) -> None:
        super().__init__(lambda: _build(settings), settings.data_dir / "fast.lock")

    async def predict(self, images: list[bytes], query: Query) -> list[Prediction]:
        answers = self._runner.worker.predict(images, query)
        return await asyncio.gather(*map(asyncio.wrap_future, answers))


def _build(settings: Settings) -> "FastWorker":
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_fast.worker import FastWorker

    return FastWorker(settings)
