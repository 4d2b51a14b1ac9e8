"""Asks the fast learner about images."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from anyio import to_thread

from dualnet.errors import InputError
from dualnet.images import standardize
from dualnet.schemas import Embeddings, Posted, Prediction, Query
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.admission import Admission
from dualnet_gateway.service.decoder import Decoder, is_heavy
from dualnet_gateway.service.ingest import Ingest, incoming
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.recency import Recency


class Predictions:
    """Heavy requests queue apart, so that they neither delay light ones nor get them refused."""

    def __init__(
        self,
        learners: Learners,
        recency: Recency,
        decoder: Decoder,
        ingest: Ingest,
        metrics: Metrics,
        side: int,
    ) -> None:
        self._learners, self._recency, self._decoder = learners, recency, decoder
        self._ingest, self._metrics, self._side = ingest, metrics, side
        self._light, self._heavy = Admission(), Admission()

    async def predict(self, images: Sequence[bytes], query: Query, store: bool) -> list[Prediction]:
        """With `store`, the images are streamed too, unlabelled."""
        async with self._admitted(images) as standardized:
            predictions = await self._ask(standardized, query)
        if store:
            posted = [Posted(image, task=query.task) for image in images]
            samples = map(incoming, posted, standardized)
            results = await to_thread.run_sync(lambda: self._ingest.add(list(samples)))
            self._metrics.count_results(results)
            for prediction, result in zip(predictions, results, strict=True):
                prediction.id = result.id
        return predictions

    async def predict_stored(self, image: bytes, query: Query) -> Prediction:
        with self._light.turn(1):
            return (await self._ask([image], query))[0]

    async def embed(self, images: Sequence[bytes]) -> Embeddings:
        async with self._admitted(images) as standardized:
            return await self._learners.embed(standardized)

    async def _ask(self, standardized: list[bytes], query: Query) -> list[Prediction]:
        query = query._replace(after=await self._recency.last_event())
        predictions = await self._learners.predict(standardized, query)
        self._metrics.count_predictions(predictions)
        return predictions

    @contextlib.asynccontextmanager
    async def _admitted(self, images: Sequence[bytes]) -> AsyncIterator[list[bytes]]:
        """Gives them standardized. A request is refused before it has cost any decoding."""

        def decode(index: int) -> bytes:
            try:
                return standardize(images[index], self._side)
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None

        heavy = is_heavy(images)
        with (self._heavy if heavy else self._light).turn(len(images)):
            yield await self._decoder.map(decode, range(len(images)), heavy)
