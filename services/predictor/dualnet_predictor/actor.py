"""A replica's Ray actor."""

import os
import socket
from typing import TYPE_CHECKING

from dualnet.errors import UnavailableError
from dualnet.runtime.actor import freeze_imports, prepare_process
from dualnet.runtime.shortcut import ShortcutServer
from dualnet.schemas import Embeddings, Prediction, PredictorStatus
from dualnet.schemas.messages import Picture, Query
from dualnet.settings import LearnerSettings

if TYPE_CHECKING:
    from dualnet_predictor.replica import Replica


class PredictorActor:
    """Unless it `may_lag`, it refuses a request when it cannot tell that its model is current."""

    def __init__(self, settings: LearnerSettings, on_node: int = 1, device: str = "cpu") -> None:
        """`on_node` replicas share this node's cores."""
        prepare_process(settings)
        from dualnet.engine.engine import Engine
        from dualnet.engine.process import Process
        from dualnet.runtime.cpu import count_cores
        from dualnet.runtime.hardware import Hardware
        from dualnet_predictor.replica import Replica

        freeze_imports()

        def load(own: LearnerSettings, id: str) -> Replica:
            return Replica(own, id, process)

        hardware = Hardware.of(settings, device=device)
        engine = Engine(hardware, max(1, count_cores() // on_node))
        process = Process(settings, engine, settings.volatile_redis_url, load)
        self._shortcut = ShortcutServer(self.predict)
        self._projects = process.registry
        self._projects.open("", is_awaited=False)

    def __repr__(self) -> str:
        return f"Replica on {socket.gethostname()}"

    async def predict(
        self, project: str, images: list[Picture], query: Query, may_lag: bool
    ) -> list[Prediction]:
        return await (await self._replica(project)).predict(images, query, may_lag)

    async def shortcut(self) -> str:
        return await self._shortcut.path()

    async def embed(self, project: str, images: list[Picture], may_lag: bool) -> Embeddings:
        return await (await self._replica(project)).embed(images, may_lag)

    async def status(self, project: str = "") -> PredictorStatus:
        status = PredictorStatus(pid=os.getpid(), node=socket.gethostname())
        try:
            if obstacle := self._projects.obstacle(project):
                raise obstacle.with_traceback(None)
            if replica := self._projects.loaded(project):
                status.revision, status.images = (
                    replica.follower.copy.model.revision,
                    replica.images,
                )
        except UnavailableError:
            if not project:  # Any other has a model only while it is in use.
                raise
        return status

    async def refresh(self, project: str) -> None:
        await self._projects.refresh(project)

    async def stop(self) -> None:
        await self._projects.stop()

    async def _replica(self, project: str) -> "Replica":
        """While it loads a project, the fast learner answers."""
        self._projects.open(project, is_awaited=False)
        return await self._projects.get(project)
