"""A replica's Ray actor."""

import asyncio
import os
import socket
from typing import TYPE_CHECKING

from dualnet.errors import UnavailableError
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.workers import Workers
from dualnet.schemas import Embeddings, Prediction, PredictorStatus
from dualnet.schemas.messages import Picture, Query
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet.engine.engine import Engine
    from dualnet_predictor.replica import Replica


class PredictorActor:
    """Unless it `may_lag`, it refuses a request when it cannot tell that its model is current."""

    def __init__(self, settings: LearnerSettings, on_node: int = 1) -> None:
        """`on_node` replicas share this node's cores."""
        self._on_node = on_node
        self._engine: Engine | None = None
        self._workers = workers = Workers(settings, self._build)
        workers.open("", is_awaited=False)
        workers.tend(workers.close_idle)

    def __repr__(self) -> str:
        return f"Replica on {socket.gethostname()}"

    async def predict(
        self, project: str, images: list[Picture], query: Query, may_lag: bool
    ) -> list[Prediction]:
        return await self._workers.open(project).worker.predict(images, query, may_lag)

    async def embed(self, project: str, images: list[Picture], may_lag: bool) -> Embeddings:
        return await self._workers.open(project).worker.embed(images, may_lag)

    async def status(self, project: str = "") -> PredictorStatus:
        status = PredictorStatus(pid=os.getpid(), node=socket.gethostname())
        try:
            if replica := self._workers.if_open(project):
                status.revision, status.images = (
                    replica.follower.copy.model.revision,
                    replica.images,
                )
        except UnavailableError:
            if not project:  # Any other has a model only while it is in use.
                raise
        return status

    async def refresh(self, project: str) -> None:
        await self._workers.refresh(project)

    async def stop(self) -> None:
        await asyncio.to_thread(self._workers.stop)

    def _build(self, settings: LearnerSettings, project: str) -> "Replica":
        prepare_process(settings)
        # The launcher imports this module too, and torch would cost it 500 MB.
        from dualnet.engine.engine import Engine
        from dualnet.runtime.cpu import count_cores
        from dualnet.runtime.hardware import Hardware
        from dualnet_predictor.replica import Replica

        freeze_imports()
        hardware = Hardware.detect(settings.precision, device="cpu")
        self._engine = self._engine or Engine(hardware, max(1, count_cores() // self._on_node))
        return Replica(settings, project, self._engine)
