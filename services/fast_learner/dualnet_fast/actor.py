"""The fast learner's Ray actor."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from dualnet.errors import UnavailableError
from dualnet.runtime.actor import LearnerActor, prepare_process
from dualnet.schemas import Prediction, Quality, Query, Review, Suspect, Versions
from dualnet.settings import Settings

if TYPE_CHECKING:
    from dualnet_fast.worker import FastWorker

POLL_SECONDS = 0.1


class FastLearnerActor(LearnerActor["FastWorker"]):
    """Whatever may wait for a lock runs on a thread, so that it holds up no prediction."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(lambda: _build(settings), settings.data_dir / "fast.lock")

    async def predict(self, images: list[bytes], query: Query) -> list[Prediction]:
        worker = self._runner.worker
        predictions = await asyncio.gather(*map(asyncio.wrap_future, worker.predict(images, query)))
        if any(each.label is None for each in predictions):
            worker.explain_no_label(query)
        return predictions

    async def review(self, limit: int, wait: float, after: int) -> Review:
        return await asyncio.to_thread(self._runner.worker.review, limit, wait, after)

    async def suspects(self, after: int) -> list[Suspect]:
        return await asyncio.to_thread(self._runner.worker.suspects, after)

    async def quality(self) -> Quality:
        return await asyncio.to_thread(self._runner.worker.classifier.quality)

    async def versions(self) -> Versions:
        return self._runner.worker.classifier.versions()

    async def pin(self, name: str | None, after: int) -> Versions:
        await self._run(self._runner.worker.pin(name, after))
        return await self.versions()

    async def roll_back(self, name: str) -> Versions:
        await self._run(self._runner.worker.roll_back(name))
        return await self.versions()

    async def reset(self) -> Versions:
        """It answers when the new model does, so that `pending` is already that one's."""
        await self._run(self._runner.worker.reset())
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with contextlib.suppress(UnavailableError):
                if not self._runner.worker.is_spent:
                    return await self.versions()


def _build(settings: Settings) -> "FastWorker":
    prepare_process(settings)
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_fast.worker import FastWorker

    return FastWorker(settings)
