"""The fast learner's Ray actor."""

import asyncio
import time
from typing import TYPE_CHECKING

from dualnet.runner import Runner
from dualnet.schemas import Prediction, Query
from dualnet.settings import Settings

if TYPE_CHECKING:
    from dualnet_fast.worker import FastWorker

LABEL_WAIT_SECONDS = 2
POLL_SECONDS = 0.005


class FastLearnerActor:
    def __init__(self, settings: Settings) -> None:
        self._runner = Runner(lambda: _build(settings))

    async def predict(self, images: list[bytes], query: Query, after: int) -> list[Prediction]:
        """Whoever labels an image and then asks about it expects that label to count."""
        worker, deadline = self._runner.worker, time.monotonic() + LABEL_WAIT_SECONDS
        while worker.is_about_to_reflect(after) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        answers = worker.predict(images, query)
        return await asyncio.gather(*map(asyncio.wrap_future, answers))

    async def check(self) -> None:
        """Raise unless the learner is running."""
        _ = self._runner.worker

    async def stop(self) -> None:
        await asyncio.to_thread(self._runner.stop)


def _build(settings: Settings) -> "FastWorker":
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_fast.worker import FastWorker

    return FastWorker(settings)
