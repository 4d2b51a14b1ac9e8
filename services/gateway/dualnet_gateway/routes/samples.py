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
from dualnet_gateway.http.projects import ProjectService

router = APIRouter(tags=["Correct"])


@router.get("/samples")
def list_samples(service: ProjectService, options: Annotated[PageOptions, Query()]) -> SamplePage:
    """Browse the stored samples, newest first."""
    wanted = Filter(options.name, options.metadata, *options.seconds)
    return service.samples.page(**options.model_dump(exclude=set(Filter._fields)), wanted=wanted)


@router.get("/samples/{id:path}/image", response_class=Response, responses=openapi.IMAGE)
def get_image(service: ProjectService, id: InPath) -> Response:
    """The image as it is stored: upright and shrunk."""
    image = service.samples.image(id)
    return Response(image, media_type="image/png" if image[1:4] == b"PNG" else "image/jpeg")


@router.put("/samples/{id:path}/label", openapi_extra=openapi.json_body(NewLabel))
async def set_label(service: ProjectService, id: InPath, request: Request) -> StoredSample:
    """Label a sample, or correct it. Null leaves it unlabelled."""
    label = (await read_json(request, NewLabel)).label
    return await run_in_threadpool(service.samples.label, id, label)


@router.get("/samples/{id:path}")
def get_sample(service: ProjectService, id: InPath) -> StoredSample:
    """A sample's label, and those that it had before."""
    return service.samples.describe(id)


@router.delete("/samples/{id:path}")
def delete_sample(service: ProjectService, id: InPath) -> Changed:
    """What the weights have learned from it stays, until `POST /reset`."""
    return Changed(changed=service.samples.delete(id))


@router.delete("/labels")
def take_back_labels(service: ProjectService, span: Annotated[Span, Query()]) -> Changed:
    """Take back the labels that were given in a span of time. The images stay."""
    return Changed(changed=service.samples.take_back(*span.seconds, span.restore, span.dry_run))


@router.get("/classes")
def list_classes(service: ProjectService) -> Classes:
    """Count the stored samples of each class."""
    return Classes(classes=service.samples.classes())


@router.patch("/classes/{name:path}", openapi_extra=openapi.json_body(NewName))
async def rename_class(service: ProjectService, name: InPath, request: Request) -> Changed:
    """Rename a class. If the new name is taken, the two are merged."""
    new = (await read_json(request, NewName)).name
    return Changed(changed=await run_in_threadpool(service.samples.rename_class, name, new))


@router.delete("/classes/{name:path}")
def delete_class(
    service: ProjectService, name: InPath, options: Annotated[DeleteClassOptions, Query()]
) -> Changed:
    """Delete a class with its samples."""
    return Changed(changed=service.samples.delete_class(name, options.keep_images))
