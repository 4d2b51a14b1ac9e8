"""Images in, answers out."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Query as QueryString
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from dualnet.errors import InputError, explain
from dualnet.schemas import Embeddings, Prediction, Predictions
from dualnet.schemas.messages import SIMILAR_SAMPLES, Posted, Query
from dualnet_gateway.http import openapi
from dualnet_gateway.http.auth import ONLY_PREDICTS, only_predicts
from dualnet_gateway.http.bodies import ONLY_STORED, read_images
from dualnet_gateway.http.disconnects import while_connected
from dualnet_gateway.http.fields import Fields, GetPredictOptions, PredictOptions, SampleFields
from dualnet_gateway.http.projects import ProjectService, to_store
from dualnet_gateway.routes.samples import image_reply
from dualnet_gateway.service.service import Service

router = APIRouter(tags=["Teach and ask"])


@router.post("/predict", openapi_extra=openapi.PREDICT_BODY | openapi.query_of(PredictOptions))
async def predict(service: ProjectService, request: Request) -> Prediction | Predictions:
    """Name the class of an image, or of each in a list."""
    try:  # FastAPI would take a quarter of the gateway's time for this.
        options = PredictOptions.model_validate(dict(request.query_params))
    except ValidationError as error:
        findings = [each | {"loc": ("query", *each["loc"])} for each in error.errors()]
        raise InputError(explain(findings)) from error
    return await _predict_body(service, request, options)


async def _predict_body(
    service: Service, request: Request, options: PredictOptions
) -> Prediction | Predictions:
    query = _query(service, request, options)
    facts = {name: getattr(options, name) for name in ("id", "name", "metadata")}
    if any(facts.values()) and not options.store:
        raise InputError(ONLY_STORED)
    defaults = SampleFields.model_construct(**facts, task=options.task) if options.store else None
    images, is_list = await read_images(request, service.settings, defaults)
    service = await to_store(request, images) if options.store else service
    answers = await while_connected(
        request, service.predictions.predict(images, query, options.store, options.source)
    )
    if not images or images[0].box:
        return Predictions.of_boxes(answers)
    return Predictions(predictions=answers) if is_list else answers[0]


@router.get("/predict")
async def predict_stored(
    service: ProjectService, request: Request, options: Annotated[GetPredictOptions, QueryString()]
) -> Prediction | Predictions:
    """Name the class of a stored sample. A body works as it does with POST."""
    if options.id is None:
        return await _predict_body(service, request, options)
    if only_predicts(request):  # Or it could tell which ids are stored.
        raise HTTPException(403, ONLY_PREDICTS)
    if await request.body():
        raise InputError("Send either an id or an image, not both.")
    query = _query(service, request, options)
    if options.name or options.metadata:
        raise InputError("A stored sample has its name and its metadata already.")
    image = await run_in_threadpool(service.samples.to_predict, options.id)
    known = await run_in_threadpool(service.samples.describe, options.id)
    sample = Posted(image, id=known.id, name=known.name)
    return await while_connected(
        request, service.predictions.predict_stored(sample, query, options.store, options.source)
    )


@router.post("/embed", openapi_extra=openapi.PREDICT_BODY)
async def embed(
    service: ProjectService, request: Request, _: Annotated[Fields, QueryString()]
) -> Embeddings:
    """Give the features of an image, or of each in a list, for search or clustering."""
    images, _is_list = await read_images(request, service.settings)
    return await while_connected(request, service.predictions.embed(images))


@router.post(
    "/preview", response_class=Response, responses=openapi.IMAGE, openapi_extra=openapi.PREDICT_BODY
)
async def preview(service: ProjectService, request: Request) -> Response:
    """Give one image as a PNG or JPEG that a browser can show. Nothing is stored."""
    images, is_list = await read_images(request, service.settings)
    if is_list:
        raise InputError("Send one image.")
    return image_reply(await service.predictions.preview(images[0].image))


def _query(service: Service, request: Request, options: PredictOptions) -> Query:
    if (options.store or options.explain or options.version) and only_predicts(request):
        raise HTTPException(403, ONLY_PREDICTS)
    return Query(
        options.top_k,
        options.task,
        similar=SIMILAR_SAMPLES * options.explain,
        version=options.version,
        heatmap=options.heatmap,
        careful=options.careful,
        target_error=options.target_error or service.settings.target_error,
        monitor=options.monitor,
    )
