"""The fast learner's Ray actor."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from redis import RedisError

from dualnet.errors import UnavailableError
from dualnet.runtime.actor import LearnerActor, prepare_process
from dualnet.schemas import Embeddings, Prediction, Quality, Query, Review, Suspect, Versions
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet_fast.worker import FastWorker

POLL_SECONDS = 0.1


class FastLearnerActor(LearnerActor["FastWorker"]):
    """Whatever may take long runs on a thread, so that it holds up no prediction."""

    def __init__(self, settings: LearnerSettings) -> None:
        super().__init__(lambda: _build(settings), settings.lock_of("fast"))

    async def predict(self, images: list[bytes], query: Query) -> list[Prediction]:
        return await self._runner.worker.predictions.predict(images, query)

    async def embed(self, images: list[bytes]) -> Embeddings:
        return await self._runner.worker.predictions.embed(images)

    async def review(self, limit: int, wait: float, after: int) -> Review:
        return await asyncio.to_thread((await self._reflecting(after)).review, limit, wait)

    async def suspects(self, after: int) -> list[Suspect]:
        return await asyncio.to_thread((await self._reflecting(after)).suspects)

    async def quality(self, task: str | None = None) -> Quality:
        return await asyncio.to_thread(self._runner.worker.classifier.quality, task)

    async def versions(self) -> Versions:
        return self._runner.worker.scores.listed()

    async def pin(self, name: str | None, after: int) -> Versions:
        worker = await self._reflecting(after)
        return await self._order(worker, lambda: worker.steering.pin(name))

    async def roll_back(self, name: str) -> Versions:
        worker = self._runner.worker
        return await self._order(worker, lambda: worker.steering.roll_back(name))

    async def reset(self) -> Versions:
        """It answers when the new model does, so that `pending` is already that one's."""
        await asyncio.to_thread(self._runner.worker.persistence.reset)
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(UnavailableError):
                if not self._runner.worker.persistence.is_reset:
                    return await self.versions()

    async def _reflecting(self, event: int) -> "FastWorker":
        await self._runner.worker.feed.reflect(event)
        return self._runner.worker

    async def _order(self, worker: "FastWorker", order: Callable[[], None]) -> Versions:
        await asyncio.to_thread(order)
        with contextlib.suppress(RedisError):  # The order stands, and a later report tells of it.
            await asyncio.to_thread(worker.reports.send)
        return worker.scores.listed()


def _build(settings: LearnerSettings) -> "FastWorker":
    prepare_process(settings)
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_fast.worker import FastWorker

    return FastWorker(settings)
