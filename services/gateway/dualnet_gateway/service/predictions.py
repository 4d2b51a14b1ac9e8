"""Asks the served model about images."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from anyio import to_thread
from redis import RedisError

from dualnet.errors import InputError
from dualnet.images import Converted
from dualnet.names import digest_of
from dualnet.schemas import Embeddings, KeptPrediction, Prediction
from dualnet.schemas.messages import Query
from dualnet.stores.catalogue import Catalogue
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.admission import Admission
from dualnet_gateway.service.decoder import Decoder, is_heavy
from dualnet_gateway.service.ingest import Ingest
from dualnet_gateway.service.recency import Recency
from dualnet_gateway.service.recorder import Recorder
from dualnet_gateway.service.replicas import Predictors


class Predictions:
    """Heavy requests queue apart, so that they neither delay light ones nor get them refused."""

    def __init__(
        self,
        predictors: Predictors,
        recency: Recency,
        decoder: Decoder,
        ingest: Ingest,
        recorder: Recorder,
        catalogue: Catalogue,
        metrics: Metrics,
    ) -> None:
        self._predictors, self._recency, self._decoder = predictors, recency, decoder
        self._ingest, self._catalogue, self._metrics = ingest, catalogue, metrics
        self._recorder = recorder
        self._light, self._heavy = Admission(), Admission()

    async def predict(
        self, images: Sequence[bytes], query: Query, store: bool, source: str | None = None
    ) -> list[Prediction]:
        """With `store`, the images are streamed too, unlabelled, and the answers are kept."""
        async with self._admitted(images) as converted:
            predictions = await self._ask([each.image for each in converted], query)
        for prediction, each in zip(predictions, converted, strict=True):
            prediction.warning = each.warning
        await self._name_similar(predictions)
        if store:
            results = await to_thread.run_sync(
                lambda: self._recorder.keep_all(
                    images, converted, _to_keep(images, predictions, source), query.task
                )
            )
            for prediction, result in zip(predictions, results, strict=True):
                prediction.id = None if result.error else result.id
                prediction.warning = result.error or prediction.warning
        return predictions

    async def predict_stored(self, image: bytes, query: Query) -> Prediction:
        with self._light.turn(1):
            predictions = await self._ask([image], query)
        await self._name_similar(predictions)
        return predictions[0]

    async def embed(self, images: Sequence[bytes]) -> Embeddings:
        async with self._admitted(images) as converted:
            return await self._predictors.embed([each.image for each in converted])

    async def _name_similar(self, predictions: list[Prediction]) -> None:
        if similar := [it for each in predictions for it in each.similar or ()]:
            with contextlib.suppress(RedisError):  # Predictions go on while the store is down.
                await to_thread.run_sync(self._catalogue.add_names, similar)

    async def _ask(self, standardized: list[bytes], query: Query) -> list[Prediction]:
        query = query._replace(after=await self._recency.last_event())
        predictions = await self._predictors.predict(standardized, query)
        self._metrics.count_predictions(predictions)
        return predictions

    @contextlib.asynccontextmanager
    async def _admitted(self, images: Sequence[bytes]) -> AsyncIterator[list[Converted]]:
        """A request is refused before it has cost any decoding."""

        def decode(index: int) -> Converted:
            try:
                return self._ingest.convert(images[index])
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None

        heavy = is_heavy(images)
        with (self._heavy if heavy else self._light).turn(len(images)):
            yield await self._decoder.map(decode, range(len(images)), heavy)


def _to_keep(
    images: Sequence[bytes], predictions: Sequence[Prediction], source: str | None
) -> list[KeptPrediction]:
    now = datetime.now(UTC)
    return [
        KeptPrediction(id=digest_of(image), time=now, source=source, **prediction.gist())
        for image, prediction in zip(images, predictions, strict=True)
    ]
