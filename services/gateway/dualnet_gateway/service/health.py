"""How the service is doing."""

import asyncio
import os
import time

from anyio import to_thread
from redis import Redis, RedisError

from dualnet.errors import DualnetError, SetupError
from dualnet.files.originals import Room
from dualnet.runtime.ports import url_of
from dualnet.schemas import PredictorStatus, Status
from dualnet.settings import Settings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.samples import SampleStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service import warnings
from dualnet_gateway.service.learners import LEARNERS, Learner, Learners
from dualnet_gateway.service.replicas import Predictors, predictor_name

STORE_SECONDS = 5
"""Within Prometheus's patience, so that a frozen Redis is reported as such."""
CHECK_SECONDS = 1
CHECK_PATIENCE = 0.25


class Health:
    def __init__(
        self,
        learners: Learners,
        predictors: Predictors,
        durable: ProjectRedis,
        volatile: Redis,
        metrics: Metrics,
        settings: Settings,
        project: str,
    ) -> None:
        self._project, self._catalogue = project, Catalogue(durable)
        self._learners, self._metrics, self._settings = learners, metrics, settings
        self._servers, self._store = (durable, volatile), SampleStore(durable)
        own = url_of(settings.dashboard_host, settings.dashboard_port)
        self._dashboard_url = settings.dashboard_url or (own if settings.runs_dashboard else None)
        self._obstacles: dict[Learner, DualnetError | None] = {}
        self._predictors, self._replicas = predictors, list[PredictorStatus]()
        self._checking: asyncio.Task[None] | None = None
        self._checked_at = 0.0

    async def status(self) -> Status:
        await self._check_learners()
        status, room = await to_thread.run_sync(
            lambda: (self._store.status(), Room.at(self._settings.data_dir)), abandon_on_cancel=True
        )
        status.gateway_pid, status.dashboard_url = os.getpid(), self._dashboard_url
        status.multi_label = self._settings.multi_label
        status.project, status.predictors = self._project, self._replicas
        down = {name: error for name, error in self._obstacles.items() if error}
        status.settled &= "fast" not in down  # It may come back from an older checkpoint.
        for name, error in down.items():
            getattr(status, name).start_error = (
                str(error) if isinstance(error, SetupError) else None
            )
        if target := self._settings.target_error:
            status.acceptance = found = await to_thread.run_sync(self._store.acceptance)
            found.limits = [each for each in found.limits if each.error == target]
        odd = status.inspection.odd if status.inspection and status.settled else []
        photos = await to_thread.run_sync(self._catalogue.describe, odd) if odd else []
        status.warnings = [
            *warnings.about_learners(down),
            *warnings.about_replicas(self._replicas),
            *warnings.about_disk(room, self._settings),
            *warnings.about_status(status, self._settings),
            *warnings.about_odd_photos(photos),
        ]
        return status

    async def metrics(self) -> bytes:
        """It answers whichever other parts are down."""
        status, slow, fast = await asyncio.gather(
            self._status_if_any(), self._learners.obstacle("slow"), self._learners.obstacle("fast")
        )
        up = {"store": status is not None, "slow": not slow, "fast": not fast}
        up |= {predictor_name(at): not each.trouble for at, each in enumerate(self._replicas)}
        return self._metrics.render(status, up)

    async def require_ready(self) -> None:
        for redis in self._servers:
            await to_thread.run_sync(redis.ping)
        await self._learners.check()

    async def _status_if_any(self) -> Status | None:
        try:
            return await asyncio.wait_for(self.status(), STORE_SECONDS)
        except (RedisError, TimeoutError):
            return None

    async def _check_learners(self) -> None:
        """A learner that is down cannot report so. The status is polled, so this is cached."""

        async def check() -> None:
            replicas = asyncio.ensure_future(self._predictors.statuses())
            found = await asyncio.gather(*map(self._learners.obstacle, LEARNERS))
            self._obstacles = dict(zip(LEARNERS, found, strict=True))
            self._replicas = await replicas
            self._checked_at = time.monotonic()

        is_stale = time.monotonic() - self._checked_at > CHECK_SECONDS
        is_idle = self._checking is None or self._checking.done()
        if is_idle and (is_stale or any(self._obstacles.values())):
            self._checking = asyncio.create_task(check())
            await asyncio.wait([self._checking], timeout=CHECK_PATIENCE)
