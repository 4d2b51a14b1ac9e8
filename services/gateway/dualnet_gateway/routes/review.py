"""The review queue, and the suspects."""

from typing import Annotated

from fastapi import APIRouter, Query

from dualnet.schemas import Review, Suspects
from dualnet_gateway.http.fields import ReviewOptions, SuspectOptions
from dualnet_gateway.http.projects import ProjectService

router = APIRouter(tags=["Correct"])


@router.get("/review")
async def review(service: ProjectService, options: Annotated[ReviewOptions, Query()]) -> Review:
    """The unlabelled samples most worth labelling, best first."""
    return await service.review.queue(options.limit, options.wait)


@router.get("/review/suspects")
async def suspects(
    service: ProjectService, options: Annotated[SuspectOptions, Query()]
) -> Suspects:
    """The labelled samples most likely to be mislabelled, likeliest first."""
    return Suspects(samples=await service.review.suspects(options.limit))
