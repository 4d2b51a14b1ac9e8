"""The routes."""

from collections.abc import Sized
from importlib.metadata import version
from typing import Annotated

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi import Query as QueryString
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from dualnet.errors import InputError
from dualnet.schemas import Prediction, Predictions, Query, Receipt, Sample, Status
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.samples import Incoming, SampleStore
from dualnet_gateway import openapi
from dualnet_gateway.access import RequireKey
from dualnet_gateway.bodies import Body, Form, images_in, read_body, samples_in
from dualnet_gateway.fields import GetPredictOptions, PredictOptions, SampleFields
from dualnet_gateway.ingest import Ingest
from dualnet_gateway.learners import Learners
from dualnet_gateway.problems import handle_errors, problem


def create_app(settings: Settings, learners: Learners) -> FastAPI:
    durable, volatile = connect(settings.redis_url), connect(settings.volatile_redis_url)
    store = SampleStore(durable)
    ingest = Ingest(store, settings)
    app = FastAPI(
        title="dualnet",
        summary="An image classifier that never stops learning.",
        version=version("dualnet"),
        responses=openapi.PROBLEMS,
        redoc_url=None,
    )
    handle_errors(app)
    if settings.api_key:
        app.add_middleware(RequireKey, key=settings.api_key.get_secret_value())

    def check_count(images: Sized) -> None:
        if len(images) > (limit := settings.max_request_images):
            raise HTTPException(413, f"A request takes {limit} images at most. Split this one.")

    def prepare(images: list[bytes], task: str | None) -> list[Incoming]:
        samples = []
        for index, image in enumerate(images):
            try:
                samples.append(ingest.prepare(Sample(image, task=task)))
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None
        return samples

    async def ask(images: list[bytes], options: PredictOptions) -> list[Prediction]:
        return await learners.predict(images, Query(options.top_k, options.task, ingest.last_event))

    async def predict_body(body: Body, options: PredictOptions) -> Prediction | Predictions:
        images, listed = images_in(body)
        check_count(images)
        samples = await run_in_threadpool(prepare, images, options.task)
        predictions = await ask([sample.image for sample in samples], options)
        if options.store:
            results = await run_in_threadpool(ingest.add, samples)
            for prediction, result in zip(predictions, results, strict=True):
                prediction.id = result.id
        return Predictions(predictions=predictions) if listed else predictions[0]

    @app.post("/stream", status_code=202, response_model=Receipt, openapi_extra=openapi.STREAM_BODY)
    async def stream(
        request: Request, defaults: Annotated[SampleFields, QueryString()]
    ) -> Receipt | Response:
        """Store images to learn from, with or without labels."""
        items = samples_in(await read_body(request, settings), defaults)
        check_count(items)
        results = await run_in_threadpool(ingest.stream, items)
        accepted = sum(result.status == "accepted" for result in results)
        receipt = Receipt(accepted=accepted, results=results)
        if all(result.status == "rejected" for result in results):
            lead = "Every sample was rejected. The first: " if len(results) > 1 else ""
            return problem(422, f"{lead}{results[0].error}", **receipt.model_dump())
        return receipt

    @app.post("/predict", openapi_extra=openapi.PREDICT_BODY)
    async def predict(
        request: Request, options: Annotated[PredictOptions, QueryString()]
    ) -> Prediction | Predictions:
        """Name the class of an image, or of each in a list."""
        return await predict_body(await read_body(request, settings), options)

    @app.get("/predict")
    async def predict_stored(
        request: Request, options: Annotated[GetPredictOptions, QueryString()]
    ) -> Prediction | Predictions:
        """Name the class of a stored sample. A body works as it does with POST."""
        body = await read_body(request, settings)
        if options.id is None:
            return await predict_body(body, options)
        if body != Form([], {}):
            raise InputError("Send either an id or an image, not both.")
        images = await run_in_threadpool(store.images, [options.id])
        [prediction] = await ask(images, options)
        return prediction

    @app.get("/status")
    def status() -> Status:
        """Count the samples, and tell how far both learners are."""
        return store.status()

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """The gateway is alive."""
        return {"status": "alive"}

    @app.get("/readyz")
    async def readyz() -> dict[str, str]:
        """Redis and both learners are ready."""
        for redis in (durable, volatile):
            await run_in_threadpool(redis.ping)
        await learners.check()
        return {"status": "ready"}

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app
