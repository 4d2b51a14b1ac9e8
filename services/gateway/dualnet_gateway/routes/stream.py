"""Images to learn from, and images to be tested on."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from dualnet.schemas import Changed, Classes, Receipt, Result
from dualnet.schemas.messages import Posted
from dualnet.stores.edits import Intent
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import read_body, samples_in
from dualnet_gateway.http.errors import problem
from dualnet_gateway.http.fields import SampleFields, StreamOptions
from dualnet_gateway.http.projects import ProjectService, to_store

router = APIRouter(tags=["Teach and ask"])


@router.post("/stream", status_code=202, response_model=Receipt, openapi_extra=openapi.STREAM_BODY)
async def stream(
    service: ProjectService, request: Request, options: Annotated[StreamOptions, Query()]
) -> Receipt | Response:
    """Store images to learn from, with or without labels."""
    items = await _read_samples(service, request, options)
    service = await to_store(request, items)
    intent = Intent(options.by, if_class_exists=options.if_class_exists)
    return _answer(await service.ingest.stream(items, intent, options.overrule))


@router.post(
    "/test-set", status_code=202, response_model=Receipt, openapi_extra=openapi.STREAM_BODY
)
async def add_tests(
    service: ProjectService, request: Request, defaults: Annotated[SampleFields, Query()]
) -> Receipt | Response:
    """Add labelled images that score each version, and are never trained on."""
    items = await _read_samples(service, request, defaults)
    service = await to_store(request, items)
    return _answer(await service.ingest.add_tests(items))


@router.get("/test-set")
def count_tests(service: ProjectService) -> Classes:
    """Count the test images of each class."""
    return Classes(classes=service.tests.classes())


@router.delete("/test-set")
def clear_tests(service: ProjectService) -> Changed:
    """Remove all test images."""
    return Changed(changed=service.samples.clear_tests())


async def _read_samples(
    service: ProjectService, request: Request, defaults: SampleFields
) -> list[Posted | Result]:
    body = await read_body(request, service.settings, has_metadata=True)
    return await run_in_threadpool(samples_in, body, defaults, service.settings)


def _answer(receipt: Receipt) -> Receipt | Response:
    if all(result.status == "rejected" for result in receipt.results):
        lead = "Every sample was rejected. The first: " if len(receipt.results) > 1 else ""
        return problem(422, f"{lead}{receipt.results[0].error}", **receipt.model_dump())
    return receipt
