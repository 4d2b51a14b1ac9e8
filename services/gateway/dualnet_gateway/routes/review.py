"""What to label: the review queue, suspects, groups and similar samples, and who has which."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from fastapi.concurrency import run_in_threadpool

from dualnet.schemas import Audit, Changed, Claim, Groups, Neighbours, Review, Suspects
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import MAX_IDS_BYTES, read_json
from dualnet_gateway.http.fields import (
    ConfidentOptions,
    Declined,
    GroupOptions,
    NewClaim,
    ReviewOptions,
    SimilarOptions,
    SuspectOptions,
)
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.http.values import TOKEN

router = APIRouter(tags=["Correct"])


@router.get("/review")
async def review(service: ProjectService, options: Annotated[ReviewOptions, Query()]) -> Review:
    """The unlabelled samples most worth labelling, best first."""
    return await service.review.queue(options.limit, options.wait)


@router.get("/review/audit")
async def audit(service: ProjectService, options: Annotated[ReviewOptions, Query()]) -> Audit:
    """Unlabelled samples at random. Label all of them, and those labels measure the model."""
    return await service.review.audit(options.limit)


@router.get("/review/suspects")
async def suspects(
    service: ProjectService, options: Annotated[SuspectOptions, Query()]
) -> Suspects:
    """The labelled samples most likely to be mislabelled, likeliest first."""
    return Suspects(samples=await service.review.suspects(options.limit))


@router.get("/review/confident")
async def confident(
    service: ProjectService, options: Annotated[ConfidentOptions, Query()]
) -> Groups:
    """The unlabelled samples that the model is sure of, by class, the surest first."""
    return await service.review.confident(options.limit, options.wait, options.min_confidence)


@router.put("/review/declined", openapi_extra=openapi.json_body(Declined))
async def decline(service: ProjectService, request: Request) -> Changed:
    """Turn down the confident predictions for some samples, so that nobody is offered them."""
    new = await read_json(request, Declined, MAX_IDS_BYTES)
    return Changed(changed=await run_in_threadpool(service.samples.decline, new.ids, new.declined))


@router.get("/groups")
async def groups(service: ProjectService, options: Annotated[GroupOptions, Query()]) -> Groups:
    """The unlabelled samples in groups that look alike. It needs no class."""
    return await service.learners.groups(options.limit, options.wait)


@router.get("/samples/{id:path}/similar")
async def similar(
    service: ProjectService, id: InPath, options: Annotated[SimilarOptions, Query()]
) -> Neighbours:
    """The stored samples that look most like this one."""
    await run_in_threadpool(service.samples.describe, id)
    return await service.review.similar(id, options.limit, options.wait, options.unlabeled)


@router.put("/claims/{holder}", openapi_extra=openapi.json_body(NewClaim))
async def claim(
    service: ProjectService, holder: Annotated[str, Path(pattern=TOKEN)], request: Request
) -> Claim:
    """Take those of some samples that nobody else is looking at, for 20 seconds."""
    wanted = await read_json(request, NewClaim, MAX_IDS_BYTES)
    return await run_in_threadpool(
        service.review.claim, holder, wanted.ids, wanted.limit, wanted.unlabeled
    )
