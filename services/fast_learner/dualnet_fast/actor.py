"""The fast learner's Ray actor."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from dualnet.runner import Runner
from dualnet.schemas import Prediction, Query
from dualnet.settings import Settings

if TYPE_CHECKING:
    from dualnet_fast.worker import FastWorker


class FastLearnerActor:
    def __init__(self, settings: Settings) -> None:
        self._runner = Runner(lambda: _build(settings), settings.data_dir / "fast.lock")

    async def predict(self, images: list[bytes], query: Query) -> list[Prediction]:
        answers = self._runner.worker.predict(images, query)
        return await asyncio.gather(*map(asyncio.wrap_future, answers))

    async def checkpoint(self) -> Path | None:
        return await asyncio.wrap_future(self._runner.worker.saver.request())

    async def check(self) -> None:
        """Raise unless the learner is running."""
        _ = self._runner.worker

    async def stop(self) -> None:
        await asyncio.to_thread(self._runner.stop)


def _build(settings: Settings) -> "FastWorker":
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_fast.worker import FastWorker

    return FastWorker(settings)
