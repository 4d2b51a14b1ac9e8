"""The versions of the served model."""

from fastapi import APIRouter

from dualnet.schemas import Versions
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.http.projects import ProjectService

router = APIRouter(tags=["Steer"])


@router.get("/versions")
async def list_versions(service: ProjectService) -> Versions:
    """Each promotion, with its time and scores."""
    return await service.learners.versions()


@router.post("/versions/{version}/pin")
async def pin(service: ProjectService, version: InPath) -> Versions:
    """Fix the predictions, while learning goes on. `current` names the current version."""
    return await service.admin.pin(version)


@router.delete("/versions/pin")
async def release(service: ProjectService) -> Versions:
    """Predict with the current version again."""
    return await service.admin.pin(None)


@router.post("/versions/{version}/rollback")
async def roll_back(service: ProjectService, version: InPath) -> Versions:
    """Go back to a version's weights, with today's labels."""
    return await service.learners.versions("roll_back", version)


@router.post("/reset")
async def reset(service: ProjectService) -> Versions:
    """Drop all trained weights and versions, and learn again from the stored samples."""
    return await service.admin.reset()
