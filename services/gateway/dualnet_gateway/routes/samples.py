"""Browsing and correcting samples, labels and classes, and finding those that need it."""

import asyncio
import itertools
from collections.abc import Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from dualnet.errors import ConflictError, InputError
from dualnet.schemas import (
    Changed,
    Classes,
    Review,
    SamplePage,
    StoredSample,
    Suspect,
    Suspects,
)
from dualnet_gateway.http import openapi
from dualnet_gateway.http.bodies import read_json
from dualnet_gateway.http.errors import no_class, no_sample
from dualnet_gateway.http.fields import (
    DeleteClassOptions,
    NewLabel,
    NewName,
    PageOptions,
    ReviewOptions,
    Span,
    SuspectOptions,
)
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.service.service import Service

CHECKED_AT_ONCE = 200


def routes(service: Service) -> APIRouter:
    router, catalogue, edits = APIRouter(tags=["Correct"]), service.catalogue, service.edits

    @router.get("/samples")
    def list_samples(options: Annotated[PageOptions, Query()]) -> SamplePage:
        """Browse the stored samples, newest first."""
        if options.label and options.unlabeled:
            raise InputError("Ask for a label or for the unlabelled samples, not both.")
        page = catalogue.page(**options.model_dump())
        if options.label and not page.total:
            raise no_class(options.label)
        return page

    @router.get("/samples/{id:path}/image", response_class=Response, responses=openapi.IMAGE)
    def get_image(id: InPath) -> Response:
        """The image as it is stored: upright and shrunk."""
        [image] = service.store.images([id])
        if not image:
            raise no_sample(id)
        return Response(image, media_type="image/png" if image[1:4] == b"PNG" else "image/jpeg")

    @router.put("/samples/{id:path}/label", openapi_extra=openapi.json_body(NewLabel))
    async def set_label(id: InPath, request: Request) -> StoredSample:
        """Label a sample, or correct it. Null leaves it unlabelled."""
        label = (await read_json(request, NewLabel)).label
        outcome = await asyncio.to_thread(edits.label, id, label)
        if refusal := service.ingest.refusal(id, outcome):
            raise ConflictError(refusal)
        return await asyncio.to_thread(get_sample, id)

    @router.get("/samples/{id:path}")
    def get_sample(id: InPath) -> StoredSample:
        """A sample's label, and those that it had before."""
        if not (found := catalogue.describe([id])):
            raise no_sample(id)
        return found[0]

    @router.delete("/samples/{id:path}")
    def delete_sample(id: InPath) -> Changed:
        """What the weights have learned from it stays, until `POST /reset`."""
        if not edits.delete(id):
            raise no_sample(id)
        return Changed(changed=1)

    @router.delete("/labels")
    def take_back_labels(span: Annotated[Span, Query()]) -> Changed:
        """Take back the labels that were given in a span of time. The images stay."""
        if span.dry_run:
            return Changed(changed=catalogue.count_labels(*span.seconds))
        return Changed(changed=edits.take_back(*span.seconds, span.restore))

    @router.get("/classes")
    def list_classes() -> Classes:
        """Count the stored samples of each class."""
        return Classes(classes=catalogue.classes())

    @router.patch("/classes/{name:path}", openapi_extra=openapi.json_body(NewName))
    async def rename_class(name: InPath, request: Request) -> Changed:
        """Rename a class. If the new name is taken, the two are merged."""
        new = (await read_json(request, NewName)).name
        if not (count := await asyncio.to_thread(edits.rename, name, new)):
            raise no_class(name)
        return Changed(changed=count)

    @router.delete("/classes/{name:path}")
    def delete_class(name: InPath, options: Annotated[DeleteClassOptions, Query()]) -> Changed:
        """Delete a class with its samples."""
        if not (count := edits.delete_class(name, options.keep_images)):
            raise no_class(name)
        return Changed(changed=count)

    @router.get("/review")
    async def review(options: Annotated[ReviewOptions, Query()]) -> Review:
        """The unlabelled samples most worth labelling, best first."""
        return await service.learners.review(
            options.limit, options.wait, await service.last_event()
        )

    @router.get("/review/suspects")
    async def suspects(options: Annotated[SuspectOptions, Query()]) -> Suspects:
        """The labelled samples most likely to be mislabelled, likeliest first."""
        ranked = await service.learners.suspects(await service.last_event())
        wanted = itertools.islice(unsettled(ranked), options.limit)
        return Suspects(samples=await asyncio.to_thread(lambda: list(wanted)))

    def unsettled(ranked: list[Suspect]) -> Iterator[Suspect]:
        for start in range(0, len(ranked), CHECKED_AT_ONCE):
            some = {each.id: each for each in ranked[start : start + CHECKED_AT_ONCE]}
            for sample in catalogue.describe(list(some)):
                if sample.label == some[sample.id].label and not sample.confirmed:
                    yield some[sample.id]

    return router
