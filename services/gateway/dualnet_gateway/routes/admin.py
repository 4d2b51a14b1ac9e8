"""Pausing the slow learner, and taking copies."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from dualnet.schemas import SlowStatus
from dualnet_gateway.http import openapi
from dualnet_gateway.service.service import Service

ZIP = "application/zip"


def routes(service: Service) -> APIRouter:
    router, admin = APIRouter(tags=["Steer"]), service.admin

    @router.post("/slow/pause")
    async def pause() -> SlowStatus:
        """Stop the slow learner after its step. It stays paused across restarts."""
        return await admin.pause_slow_learner(True)

    @router.post("/slow/resume")
    async def resume() -> SlowStatus:
        """Let the slow learner go on."""
        return await admin.pause_slow_learner(False)

    @router.post("/backup", response_class=StreamingResponse, responses=openapi.ZIP)
    async def back_up() -> Response:
        """Download the samples, the model and its settings, for `dualnet restore`."""
        return StreamingResponse(await admin.backup(), media_type=ZIP)

    @router.get("/model", response_class=StreamingResponse, responses=openapi.ZIP)
    async def download_model() -> Response:
        """Download the model alone, for `dualnet export model`."""
        return StreamingResponse(await admin.model(), media_type=ZIP)

    return router
