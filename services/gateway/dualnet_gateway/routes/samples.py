"""Samples, their labels, and classes."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from dualnet.images.decoding import media_type
from dualnet.schemas import (
    Changed,
    Classes,
    LabelCount,
    Relabeled,
    Renamed,
    SamplePage,
    StoredClass,
    StoredSample,
)
from dualnet.stores.catalogue import Filter
from dualnet.stores.edits import Intent
from dualnet.tags import as_label
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import MAX_IDS_BYTES, read_json
from dualnet_gateway.http.fields import (
    DeleteClassOptions,
    DeleteOptions,
    NewLabel,
    NewLabels,
    NewName,
    PageOptions,
    Span,
    TakeBackOptions,
)
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.http.values import TOKEN

router = APIRouter(tags=["Correct"])


def image_reply(image: bytes) -> Response:
    return Response(
        image, headers={"X-Content-Type-Options": "nosniff"}, media_type=media_type(image)
    )


@router.get("/samples")
def list_samples(service: ProjectService, options: Annotated[PageOptions, Query()]) -> SamplePage:
    """Browse the stored samples, newest first."""
    wanted = Filter(options.name, options.metadata, *options.seconds)
    return service.samples.page(**options.model_dump(exclude=set(Filter._fields)), wanted=wanted)


@router.get("/samples/{id:path}/image", response_class=Response, responses=openapi.IMAGE)
def get_image(
    service: ProjectService,
    id: InPath,
    whole: Annotated[bool, Query(description="For a box, all of its image.")] = False,
    large: Annotated[bool, Query(description="With enough detail to fill a screen.")] = False,
) -> Response:
    """A small copy of the image that a browser can show: upright, in PNG or JPEG."""
    return image_reply(service.samples.image(id, whole, large))


@router.get("/samples/{id:path}/original", response_class=Response, responses=openapi.ORIGINAL)
def get_original(service: ProjectService, id: InPath) -> Response:
    """The bytes that were posted, or the small copy if only that was kept."""
    return image_reply(service.samples.original(id))


@router.put("/samples/{id:path}/label", openapi_extra=openapi.json_body(NewLabel))
async def set_label(service: ProjectService, id: InPath, request: Request) -> StoredSample:
    """Label a sample, or correct it. Null leaves it unlabelled."""
    new = await read_json(request, NewLabel)
    return await run_in_threadpool(
        service.samples.label, id, *new.read(service.settings.multi_label)
    )


@router.get("/samples/{id:path}")
def get_sample(service: ProjectService, id: InPath) -> StoredSample:
    """A sample's label, and those that it had before."""
    return service.samples.describe(id)


@router.delete("/samples/{id:path}")
def delete_sample(
    service: ProjectService, id: InPath, options: Annotated[DeleteOptions, Query()]
) -> Changed:
    """What the weights have learned from it stays, until `POST /reset`."""
    expected = options.if_label
    if expected or options.if_labels is not None:
        expected = as_label(expected, options.if_labels, service.settings.multi_label)
    return Changed(changed=service.samples.delete(id, expected))


@router.put("/labels", openapi_extra=openapi.json_body(NewLabels))
async def set_labels(service: ProjectService, request: Request) -> Relabeled:
    """Label many samples at once. One that is refused does not fail the others."""
    new = await read_json(request, NewLabels, MAX_IDS_BYTES)
    return await run_in_threadpool(
        service.samples.label_all, new.ids, *new.read(service.settings.multi_label)
    )


@router.get("/labels")
def count_labels(service: ProjectService, span: Annotated[Span, Query()]) -> LabelCount:
    """Count the labels that were given in a span of time."""
    return service.samples.count_labels(*span.seconds)


@router.delete("/labels")
def take_back_labels(
    service: ProjectService, options: Annotated[TakeBackOptions, Query()]
) -> Changed:
    """Take back the labels that were given in a span of time. The images stay."""
    if options.dry_run:
        return Changed(changed=service.samples.count_labels(*options.seconds).count)
    intent = Intent(options.by, options.change)
    return Changed(changed=service.samples.take_back(*options.seconds, options.restore, intent))


@router.post("/changes/{change}/undo")
def undo(service: ProjectService, change: Annotated[str, Path(pattern=TOKEN)]) -> Relabeled:
    """Put back the labels from before a change, on the samples that nobody has changed since."""
    return service.samples.undo(change)


@router.get("/classes")
def list_classes(service: ProjectService) -> Classes:
    """Count the stored samples of each class."""
    return Classes(classes=service.samples.classes())


@router.get("/classes/{name:path}")
def find_class(service: ProjectService, name: InPath) -> StoredClass:
    """A class, under the name that it has now if it was renamed."""
    return service.samples.find_class(name)


@router.patch("/classes/{name:path}", openapi_extra=openapi.json_body(NewName))
async def rename_class(service: ProjectService, name: InPath, request: Request) -> Renamed:
    """Rename a class. If the new name is taken, the two are merged, which can be undone."""
    new = await read_json(request, NewName)
    return await run_in_threadpool(service.samples.rename_class, name, new.name, new.change)


@router.delete("/classes/{name:path}")
def delete_class(
    service: ProjectService, name: InPath, options: Annotated[DeleteClassOptions, Query()]
) -> Changed:
    """Delete a class with its samples."""
    return Changed(changed=service.samples.delete_class(name, options.keep_images))
