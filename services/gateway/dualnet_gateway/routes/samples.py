"""Samples, their labels, and classes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from dualnet.schemas import Changed, Classes, SamplePage, StoredSample
from dualnet.stores.catalogue import Filter
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import read_json
from dualnet_gateway.http.fields import DeleteClassOptions, NewLabel, NewName, PageOptions, Span
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.service.service import Service


def routes(service: Service) -> APIRouter:
    router, samples = APIRouter(tags=["Correct"]), service.samples

    @router.get("/samples")
    def list_samples(options: Annotated[PageOptions, Query()]) -> SamplePage:
        """Browse the stored samples, newest first."""
        wanted = Filter(options.name, options.metadata, *options.seconds)
        return samples.page(**options.model_dump(exclude=set(Filter._fields)), wanted=wanted)

    @router.get("/samples/{id:path}/image", response_class=Response, responses=openapi.IMAGE)
    def get_image(id: InPath) -> Response:
        """The image as it is stored: upright and shrunk."""
        image = samples.image(id)
        return Response(image, media_type="image/png" if image[1:4] == b"PNG" else "image/jpeg")

    @router.put("/samples/{id:path}/label", openapi_extra=openapi.json_body(NewLabel))
    async def set_label(id: InPath, request: Request) -> StoredSample:
        """Label a sample, or correct it. Null leaves it unlabelled."""
        label = (await read_json(request, NewLabel)).label
        return await run_in_threadpool(samples.label, id, label)

    @router.get("/samples/{id:path}")
    def get_sample(id: InPath) -> StoredSample:
        """A sample's label, and those that it had before."""
        return samples.describe(id)

    @router.delete("/samples/{id:path}")
    def delete_sample(id: InPath) -> Changed:
        """What the weights have learned from it stays, until `POST /reset`."""
        return Changed(changed=samples.delete(id))

    @router.delete("/labels")
    def take_back_labels(span: Annotated[Span, Query()]) -> Changed:
        """Take back the labels that were given in a span of time. The images stay."""
        return Changed(changed=samples.take_back(*span.seconds, span.restore, span.dry_run))

    @router.get("/classes")
    def list_classes() -> Classes:
        """Count the stored samples of each class."""
        return Classes(classes=samples.classes())

    @router.patch("/classes/{name:path}", openapi_extra=openapi.json_body(NewName))
    async def rename_class(name: InPath, request: Request) -> Changed:
        """Rename a class. If the new name is taken, the two are merged."""
        new = (await read_json(request, NewName)).name
        return Changed(changed=await run_in_threadpool(samples.rename_class, name, new))

    @router.delete("/classes/{name:path}")
    def delete_class(name: InPath, options: Annotated[DeleteClassOptions, Query()]) -> Changed:
        """Delete a class with its samples."""
        return Changed(changed=samples.delete_class(name, options.keep_images))

    return router
