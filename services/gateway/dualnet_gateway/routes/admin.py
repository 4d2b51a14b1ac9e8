"""Pausing the slow learner, and taking copies."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from dualnet.schemas import SlowStatus
from dualnet_gateway.http import openapi
from dualnet_gateway.http.downloads import ZipDownload
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.http.values import FormName

router = APIRouter(tags=["Steer"])


@router.post("/slow/pause")
async def pause(service: ProjectService) -> SlowStatus:
    """Stop the slow learner after its step. It stays paused across restarts."""
    return await service.admin.pause_slow_learner(True)


@router.post("/slow/resume")
async def resume(service: ProjectService) -> SlowStatus:
    """Let the slow learner go on."""
    return await service.admin.pause_slow_learner(False)


@router.post("/backup", response_class=StreamingResponse, responses=openapi.ZIP)
async def back_up(service: ProjectService) -> Response:
    """Download the samples, the model and its settings, for `dualnet restore`."""
    return await ZipDownload.of(await service.admin.backup())


@router.get("/model", response_class=StreamingResponse, responses=openapi.ZIP)
async def download_model(
    service: ProjectService,
    revision: Annotated[
        FormName, Query(description="One that was pinned, in place of the served.")
    ] = None,
) -> Response:
    """Download the model alone, for `dualnet export model`."""
    return await ZipDownload.of(await service.admin.model(revision))
