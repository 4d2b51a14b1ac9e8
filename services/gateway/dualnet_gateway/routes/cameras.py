"""Cameras, and the history of answers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AfterValidator

from dualnet.names import checked_place_name, digest_of
from dualnet.schemas import (
    Briefing,
    Camera,
    Cameras,
    Changed,
    KeptPrediction,
    KeptPredictions,
    RegionState,
)
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import read_json
from dualnet_gateway.http.camera_fields import (
    MAX_FRAME_BYTES,
    CameraReport,
    DrawnRegion,
    HistoryOptions,
    NewPrediction,
)
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.routes.samples import image_reply

router = APIRouter(tags=["Cameras"])

CameraName = Annotated[InPath, AfterValidator(checked_place_name)]


@router.get("/predictions")
async def list_predictions(
    service: ProjectService, options: Annotated[HistoryOptions, Query()]
) -> KeptPredictions:
    """Look through the kept predictions, newest first."""
    wanted = options.search, options.limit, options.cursor, options.heatmap
    page = await run_in_threadpool(service.history.page, *wanted)
    if service.settings.has_teacher and page.predictions:
        labels = await service.learners.second_opinions([each.id for each in page.predictions])
        for each in page.predictions:
            each.careful_label = labels.get(each.id)
    return page


@router.post("/predictions", openapi_extra=openapi.json_body(NewPrediction))
async def keep_prediction(service: ProjectService, request: Request) -> KeptPrediction:
    """Keep an answer that was given earlier, and store its image. Repeating this is harmless."""
    new = await read_json(request, NewPrediction, MAX_FRAME_BYTES)
    answer = KeptPrediction(id=digest_of(new.image), **new.model_dump(exclude={"image"}))
    return await service.recorder.keep(new.image, answer)


@router.get("/cameras")
def list_cameras(service: ProjectService) -> Cameras:
    """Each camera's regions and their states, as its watcher reported them last."""
    return Cameras(cameras=service.cameras.all())


@router.get("/cameras/{name}/frame", response_class=Response, responses=openapi.IMAGE)
def get_frame(service: ProjectService, name: CameraName) -> Response:
    """The camera's last frame, whole and shrunk."""
    return image_reply(service.cameras.frame(name))


@router.put("/cameras/{name}/region", openapi_extra=openapi.json_body(DrawnRegion))
async def draw_region(service: ProjectService, name: CameraName, request: Request) -> Camera:
    """Move a region, or add one. The watcher follows within seconds."""
    drawn = await read_json(request, DrawnRegion)
    return await run_in_threadpool(service.cameras.draw, name, drawn.name, drawn.box)


@router.put("/cameras/{name}", openapi_extra=openapi.json_body(CameraReport))
async def report(service: ProjectService, name: CameraName, request: Request) -> Briefing:
    """For `dualnet watch`: report a camera's states, and hear what has changed in the project."""
    new = await read_json(request, CameraReport, MAX_FRAME_BYTES)
    regions = [RegionState(**each.model_dump()) for each in new.regions]
    return await run_in_threadpool(service.cameras.report, name, regions, new.frame)


@router.delete("/cameras/{name}")
def forget_camera(service: ProjectService, name: CameraName) -> Changed:
    """Forget a camera's last frame and its drawn regions. Its samples and history stay."""
    service.cameras.forget(name)
    return Changed(changed=0)
