"""Images to learn from."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from dualnet.schemas import Receipt
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import check_count, read_body, samples_in
from dualnet_gateway.http.errors import problem
from dualnet_gateway.http.fields import SampleFields
from dualnet_gateway.service.service import Service


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["Teach and ask"])

    @router.post(
        "/stream", status_code=202, response_model=Receipt, openapi_extra=openapi.STREAM_BODY
    )
    async def stream(
        request: Request, defaults: Annotated[SampleFields, Query()]
    ) -> Receipt | Response:
        """Store images to learn from, with or without labels."""
        body = await read_body(request, service.settings)
        items = await run_in_threadpool(samples_in, body, defaults)
        check_count(items, service.settings)
        receipt = await service.ingest.stream(items)
        if all(result.status == "rejected" for result in receipt.results):
            lead = "Every sample was rejected. The first: " if len(items) > 1 else ""
            return problem(422, f"{lead}{receipt.results[0].error}", **receipt.model_dump())
        return receipt

    return router
