"""A replica's Ray actor."""

import asyncio
import os
import socket
from typing import TYPE_CHECKING

from dualnet.runtime.actor import prepare_process
from dualnet.runtime.runner import Runner
from dualnet.schemas import Embeddings, Prediction, PredictorStatus, Query
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet_predictor.replica import Replica


class PredictorActor:
    """Unless it `may_lag`, it refuses a request when it cannot tell that its model is current."""

    def __init__(self, settings: LearnerSettings, on_node: int = 1) -> None:
        """`on_node` replicas share this node's cores."""
        self._runner = Runner(lambda: _build(settings, on_node))

    async def predict(self, images: list[bytes], query: Query, may_lag: bool) -> list[Prediction]:
        return await self._runner.worker.predict(images, query, may_lag)

    async def embed(self, images: list[bytes], may_lag: bool) -> Embeddings:
        return await self._runner.worker.embed(images, may_lag)

    async def status(self) -> PredictorStatus:
        replica = self._runner.worker
        return PredictorStatus(
            pid=os.getpid(),
            node=socket.gethostname(),
            revision=replica.follower.copy.model.revision,
            images=replica.images,
        )

    async def stop(self) -> None:
        await asyncio.to_thread(self._runner.stop)


def _build(settings: LearnerSettings, on_node: int) -> "Replica":
    prepare_process(settings)
    # The launcher imports this module too, and torch would cost it 500 MB.
    from dualnet_predictor.replica import Replica

    return Replica(settings, on_node)
