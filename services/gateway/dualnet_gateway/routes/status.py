"""How the service is doing."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse

from dualnet.errors import NotFoundError
from dualnet.schemas import Inspection, Pending, Progress, Quality, Status
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.http.values import FormName

PROMETHEUS_TEXT = "text/plain; version=0.0.4"

router = APIRouter(tags=["Watch"])


@router.get("/status")
async def status(service: ProjectService) -> Status:
    """Count the samples, and tell how far both learners are."""
    return await service.health.status()


@router.get("/pending")
async def pending(
    service: ProjectService,
    through: Annotated[int | None, Query(ge=0, description="As an earlier reply gave it.")] = None,
) -> Pending:
    """Wait up to two seconds for predictions to reflect all changes so far, and count the rest."""
    return await service.recency.pending(through)


@router.get("/quality")
async def quality(
    service: ProjectService,
    task: Annotated[FormName, Query(description="Only this task's samples.")] = None,
) -> Quality:
    """How often the model was right about labelled samples before it learned them."""
    return await service.learners.quality(task)


@router.get("/inspection")
async def inspection(service: ProjectService) -> Inspection:
    """The scores of good and defective samples, and the thresholds to choose from."""
    return await service.learners.inspection()


@router.get("/progress")
async def progress(service: ProjectService) -> Progress:
    """Both learners' losses and rates over the last two hours."""
    return await service.learners.progress()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: ProjectService) -> Response:
    """For Prometheus. It answers whichever other parts are down."""
    return Response(await service.health.metrics(), media_type=PROMETHEUS_TEXT)


@router.get("/metrics/ray/{exporter}", response_class=PlainTextResponse)
def metrics_of_ray(
    service: ProjectService, exporter: Literal["node", "dashboard", "autoscaler"]
) -> Response:
    """What the Ray dashboard's charts are drawn from."""
    if service.settings.ray_address:
        raise NotFoundError("This service has no Ray of its own. Scrape your cluster's nodes.")
    if not service.settings.dashboard:
        raise NotFoundError("Ray has no metrics without its dashboard. Set dashboard = true.")
    from dualnet_gateway import ray_metrics  # No other route needs Ray.

    return Response(ray_metrics.read(exporter), media_type=PROMETHEUS_TEXT)


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The gateway is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readyz(service: ProjectService) -> dict[str, str]:
    """Redis and both learners are ready."""
    await service.health.require_ready()
    return {"status": "ready"}
