"""How the service is doing."""

import asyncio
import os

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from redis import RedisError

from dualnet.errors import NotFoundError
from dualnet.runtime.ports import url_of
from dualnet.schemas import Progress, Quality, Status
from dualnet_gateway import ray_metrics
from dualnet_gateway.service import warnings
from dualnet_gateway.service.service import Service

PROMETHEUS_TEXT = "text/plain; version=0.0.4"
STORE_SECONDS = 5
"""Within Prometheus's patience, so that a frozen Redis is reported as such."""


def routes(service: Service) -> APIRouter:
    router, settings, learners = APIRouter(tags=["Watch"]), service.settings, service.learners
    own_dashboard = url_of(settings.dashboard_host, settings.dashboard_port)
    dashboard_url = settings.dashboard_url or (own_dashboard if settings.runs_dashboard else None)

    @router.get("/status")
    def status() -> Status:
        """Count the samples, and tell how far both learners are."""
        status = service.store.status()
        status.gateway_pid, status.dashboard_url = os.getpid(), dashboard_url
        status.warnings = list(warnings.about_status(status, settings))
        return status

    @router.get("/quality")
    async def quality() -> Quality:
        """How often the model was right about labelled samples before it learned them."""
        return await learners.quality()

    @router.get("/progress")
    async def progress() -> Progress:
        """Both learners' losses and rates over the last two hours."""
        return await learners.progress()

    @router.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus. It answers whichever other parts are down."""
        now, slow, fast = await asyncio.gather(
            status_if_any(), learners.is_up("slow"), learners.is_up("fast")
        )
        up = {"store": now is not None, "slow": slow, "fast": fast}
        return Response(service.metrics.render(now, up), media_type=PROMETHEUS_TEXT)

    async def status_if_any() -> Status | None:
        try:
            return await asyncio.wait_for(asyncio.to_thread(status), STORE_SECONDS)
        except (RedisError, TimeoutError):
            return None

    @router.get("/metrics/ray/{exporter}", response_class=PlainTextResponse)
    def metrics_of_ray(exporter: ray_metrics.Exporter) -> Response:
        """What the Ray dashboard's charts are drawn from."""
        if settings.ray_address:
            raise NotFoundError("This service has no Ray of its own. Scrape your cluster's nodes.")
        if not settings.dashboard:
            raise NotFoundError("Ray has no metrics without its dashboard. Set dashboard = true.")
        return Response(ray_metrics.read(exporter), media_type=PROMETHEUS_TEXT)

    @router.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The gateway is alive."""
        return {"status": "alive"}

    @router.get("/readyz")
    async def readyz() -> dict[str, str]:
        """Redis and both learners are ready."""
        for redis in (service.durable, service.volatile):
            await run_in_threadpool(redis.ping)
        await learners.check()
        return {"status": "ready"}

    return router
