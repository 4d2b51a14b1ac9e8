"""Images in, predictions out."""

from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Query as QueryString
from fastapi.concurrency import run_in_threadpool

from dualnet.errors import InputError
from dualnet.schemas import Posted, Prediction, Predictions, Query, Receipt, Result
from dualnet.stores.edits import Incoming
from dualnet_gateway.http import openapi
from dualnet_gateway.http.auth import ONLY_PREDICTS, only_predicts
from dualnet_gateway.http.bodies import Body, check_count, images_in, read_body, samples_in
from dualnet_gateway.http.errors import no_sample, problem
from dualnet_gateway.http.fields import GetPredictOptions, PredictOptions, SampleFields
from dualnet_gateway.service.service import Service

PREDICTING_THREADS = 8
SIMILAR = 5


def routes(service: Service) -> APIRouter:
    router, settings, ingest = APIRouter(tags=["Teach and ask"]), service.settings, service.ingest
    # A frozen Redis can tie up all the other threads.
    predicting = CapacityLimiter(PREDICTING_THREADS)

    def store_samples(body: Body, defaults: SampleFields) -> list[Result]:
        items = samples_in(body, defaults)
        check_count(items, settings)
        return ingest.stream(items)

    def prepare(body: Body, task: str | None) -> tuple[list[Incoming], bool]:
        images, listed = images_in(body)
        check_count(images, settings)
        samples = []
        for index, image in enumerate(images):
            try:
                samples.append(ingest.prepare(Posted(image, task=task)))
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None
        return samples, listed

    async def ask(
        request: Request, images: list[bytes], options: PredictOptions
    ) -> list[Prediction]:
        if (options.store or options.explain) and only_predicts(request):
            raise HTTPException(403, ONLY_PREDICTS)
        query = Query(
            options.top_k, options.task, await service.last_event(), SIMILAR * options.explain
        )
        predictions = await service.learners.predict(images, query)
        service.metrics.count_predictions(predictions)
        return predictions

    async def predict_body(request: Request, options: PredictOptions) -> Prediction | Predictions:
        body = await read_body(request, settings)
        samples, listed = await to_thread.run_sync(prepare, body, options.task, limiter=predicting)
        predictions = await ask(request, [sample.image for sample in samples], options)
        if options.store:
            results = await run_in_threadpool(ingest.add, samples)
            service.metrics.count_results(results)
            for prediction, result in zip(predictions, results, strict=True):
                prediction.id = result.id
        return Predictions(predictions=predictions) if listed else predictions[0]

    @router.post(
        "/stream", status_code=202, response_model=Receipt, openapi_extra=openapi.STREAM_BODY
    )
    async def stream(
        request: Request, defaults: Annotated[SampleFields, QueryString()]
    ) -> Receipt | Response:
        """Store images to learn from, with or without labels."""
        body = await read_body(request, settings)
        results = await run_in_threadpool(store_samples, body, defaults)
        service.metrics.count_results(results)
        accepted = sum(result.status == "accepted" for result in results)
        receipt = Receipt(accepted=accepted, results=results)
        if all(result.status == "rejected" for result in results):
            lead = "Every sample was rejected. The first: " if len(results) > 1 else ""
            return problem(422, f"{lead}{results[0].error}", **receipt.model_dump())
        return receipt

    @router.post("/predict", openapi_extra=openapi.PREDICT_BODY)
    async def predict(
        request: Request, options: Annotated[PredictOptions, QueryString()]
    ) -> Prediction | Predictions:
        """Name the class of an image, or of each in a list."""
        return await predict_body(request, options)

    @router.get("/predict")
    async def predict_stored(
        request: Request, options: Annotated[GetPredictOptions, QueryString()]
    ) -> Prediction | Predictions:
        """Name the class of a stored sample. A body works as it does with POST."""
        if options.id is None:
            return await predict_body(request, options)
        if await request.body():
            raise InputError("Send either an id or an image, not both.")
        images = await run_in_threadpool(service.store.images, [options.id])
        if not all(images):
            raise no_sample(options.id)
        [prediction] = await ask(request, images, options)
        return prediction

    return router
