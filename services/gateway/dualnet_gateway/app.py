"""The routes."""

import itertools
import os
from importlib.metadata import version
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi import Query as QueryString
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse, StreamingResponse

from dualnet import backup
from dualnet.errors import InputError, NotFoundError
from dualnet.schemas import Prediction, Predictions, Query, Receipt, Result, Sample, Status
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.samples import Incoming, SampleStore
from dualnet_gateway import cautions, openapi
from dualnet_gateway.access import ONLY_PREDICTS, Access, only_predicts
from dualnet_gateway.bodies import Body, check_count, images_in, read_body, samples_in
from dualnet_gateway.fields import GetPredictOptions, PredictOptions, SampleFields
from dualnet_gateway.ingest import Ingest
from dualnet_gateway.intake import Intake
from dualnet_gateway.learners import Learners
from dualnet_gateway.problems import handle_errors, problem

PREDICTING_THREADS = 8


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
    app.add_middleware(Intake, limit=settings.max_request_bytes)
    app.add_middleware(Access, settings=settings)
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
                samples.append(ingest.prepare(Sample(image, task=task)))
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None
        return samples, listed

    async def ask(images: list[bytes], options: PredictOptions) -> list[Prediction]:
        return await learners.predict(images, Query(options.top_k, options.task, ingest.last_event))

    async def predict_body(request: Request, options: PredictOptions) -> Prediction | Predictions:
        if options.store and only_predicts(request):
            raise HTTPException(403, ONLY_PREDICTS)
        body = await read_body(request, settings)
        samples, listed = await to_thread.run_sync(prepare, body, options.task, limiter=predicting)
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
        body = await read_body(request, settings)
        results = await run_in_threadpool(store_samples, body, defaults)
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
        return await predict_body(request, options)

    @app.get("/predict")
    async def predict_stored(
        request: Request, options: Annotated[GetPredictOptions, QueryString()]
    ) -> Prediction | Predictions:
        """Name the class of a stored sample. A body works as it does with POST."""
        if options.id is None:
            return await predict_body(request, options)
        if await request.body():
            raise InputError("Send either an id or an image, not both.")
        images = await run_in_threadpool(store.images, [options.id])
        if not all(images):
            raise NotFoundError(f"No stored sample has the id {options.id!r}.")
        [prediction] = await ask(images, options)
        return prediction

    @app.get("/status")
    def status() -> Status:
        """Count the samples, and tell how far both learners are."""
        status = store.status()
        status.gateway_pid = os.getpid()
        status.warnings = list(cautions.about_status(status, settings))
        return status

    @app.post("/backup", response_class=StreamingResponse, responses=openapi.BACKUP)
    async def back_up() -> Response:
        """Download the samples, the model and its settings, for `dualnet restore`."""
        checkpoints = await learners.checkpoint()
        chunks = backup.write(settings, durable, checkpoints)
        first = await run_in_threadpool(next, chunks)  # Until now, a failure can be reported.
        return StreamingResponse(itertools.chain([first], chunks), media_type="application/zip")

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
