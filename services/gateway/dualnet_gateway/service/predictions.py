"""Asks the served model about images."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from anyio import to_thread
from redis import RedisError

from dualnet.errors import InputError, NeedsFilesError
from dualnet.images import boxes, small_copy
from dualnet.recipe import Recipe
from dualnet.schemas import Embeddings, Prediction
from dualnet.schemas.messages import SMALL_REQUEST, Picture, Posted, Query
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.images import LARGE_SIDE
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.accepting import Accepting
from dualnet_gateway.service.admission import Admission
from dualnet_gateway.service.batcher import Batcher
from dualnet_gateway.service.careful import Consulting
from dualnet_gateway.service.decoder import Decoder, is_heavy
from dualnet_gateway.service.ingest import Decoded, Ingest
from dualnet_gateway.service.recency import Recency
from dualnet_gateway.service.recorder import Recorder
from dualnet_gateway.service.replicas import Predictors

SQUARES_BYTES = 2**25
"""Of a request. Small files can make far more pixels, and those are decoded again when due."""

Outcome = TypeVar("Outcome")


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
        consulting: Consulting,
        accepting: Accepting,
        metrics: Metrics,
        settings: Recipe,
    ) -> None:
        self._consulting, self._accepting = consulting, accepting
        self._predictors, self._recency, self._decoder = predictors, recency, decoder
        self._ingest, self._catalogue, self._metrics = ingest, catalogue, metrics
        self._recorder, self._inspects = recorder, bool(settings.good_classes)
        self._most_squares = SQUARES_BYTES // (3 * settings.image_size**2)
        self._pixel_range = settings.pixel_range
        self._light, self._heavy, self._cutting = Admission(), Admission(), Admission()
        self._batcher = Batcher(predictors.predict)

    async def predict(
        self, images: Sequence[Posted], query: Query, store: bool, source: str | None = None
    ) -> list[Prediction]:
        """With `store`, the images are streamed too, unlabelled, and the answers are kept."""
        if not images:  # A detector has found no box.
            return []
        decoded, predictions = await self._predict(await self._cut(images), query, store)
        if store:
            await to_thread.run_sync(self._recorder.store, images, decoded, predictions, source)
        return _as_asked(predictions, query)

    async def predict_stored(
        self, sample: Posted, query: Query, store: bool, source: str | None
    ) -> Prediction:
        _, predictions = await self._predict([sample], query, store)
        if store:
            await to_thread.run_sync(self._recorder.note, sample, predictions[0], source)
        return _as_asked(predictions, query)[0]

    async def _predict(
        self, images: Sequence[Posted], query: Query, store: bool
    ) -> tuple[list[Decoded], list[Prediction]]:
        files, query = (
            [each.image for each in images],
            query._replace(heatmap=query.heatmap or store),
        )
        if query.careful:
            # The teacher's time must not count as a queue of ordinary predictions.
            async with self._admitted(files) as decoded:
                pictures = [
                    Picture(it.square, file) for it, file in zip(decoded, files, strict=True)
                ]
            features = zip(pictures, await self._consulting.features(images), strict=True)
            pictures = [each._replace(teacher=feature) for each, feature in features]
            predictions = await self._consulting.once_seen(partial(self._ask, pictures, query))
        else:
            async with self._admitted(files) as decoded:
                ask = partial(self._ask, query=query)
                predictions = await self._with_pictures(ask, files, decoded, self._inspects)
        for prediction, each in zip(predictions, decoded, strict=True):
            prediction.warning = each.warning
        await self._name_similar(predictions)
        return decoded, predictions

    async def embed(self, images: Sequence[Posted]) -> Embeddings:
        if not (files := [each.image for each in await self._cut(images)]):
            raise InputError("Give at least one box.")
        async with self._admitted(files) as decoded:
            return await self._with_pictures(self._predictors.embed, files, decoded, False)

    async def preview(self, file: bytes) -> bytes:
        with self._cutting.admit(1):
            copy = partial(small_copy, side=LARGE_SIDE, pixel_range=self._pixel_range)
            return (await self._decoder.map(copy, [file], is_heavy([file])))[0]

    async def _cut(self, images: Sequence[Posted]) -> Sequence[Posted]:
        """If they are the boxes of one image, each becomes an image of its own."""
        if not (wanted := [each.box for each in images if each.box]):
            return images

        def cut(file: bytes) -> list[bytes]:
            return boxes.cut(boxes.whole(file, self._pixel_range).image, wanted)

        with self._cutting.admit(1):
            [files] = await self._decoder.map(cut, [images[0].image], is_heavy([images[0].image]))
        return list(map(Posted, files))

    async def _with_pictures(
        self,
        ask: Callable[[list[Picture]], Awaitable[Outcome]],
        files: Sequence[bytes],
        decoded: Sequence[Decoded],
        with_files: bool,
    ) -> Outcome:
        """Files are large, so they go only to a model that needs them."""
        pictures = [Picture(it.square, file) for it, file in zip(decoded, files, strict=True)]
        if not with_files:
            with contextlib.suppress(NeedsFilesError):
                return await ask(
                    [it if it.pixels is None else Picture(it.pixels, None) for it in pictures]
                )
        return await ask(pictures)

    async def _name_similar(self, predictions: list[Prediction]) -> None:
        if similar := [it for each in predictions for it in each.similar or ()]:
            with contextlib.suppress(RedisError):  # Predictions go on while the store is down.
                await to_thread.run_sync(self._catalogue.add_names, similar)

    async def _ask(self, pictures: list[Picture], query: Query) -> list[Prediction]:
        query = query._replace(after=await self._recency.last_event())
        asked = self._batcher if len(pictures) <= SMALL_REQUEST else self._predictors
        predictions = await asked.predict(pictures, query)
        if predictions[0].pending:  # Redis may have lost the changes that it was waiting for.
            await self._recency.read_again()
        await self._accepting.judge(predictions, query)
        self._metrics.count_predictions(predictions)
        return predictions

    @contextlib.asynccontextmanager
    async def _admitted(self, images: Sequence[bytes]) -> AsyncIterator[list[Decoded]]:
        """A request is refused before it has cost any decoding."""

        def decode(index: int) -> Decoded:
            try:
                decoded = self._ingest.decode(images[index])
            except InputError as error:
                raise InputError(f"images.{index}: {error}") if len(images) > 1 else error from None
            return decoded if index < self._most_squares else decoded._replace(square=None)

        heavy = is_heavy(images)
        with (self._heavy if heavy else self._light).admit(len(images)):
            yield await self._decoder.map(decode, range(len(images)), heavy)


def _as_asked(predictions: list[Prediction], query: Query) -> list[Prediction]:
    """The history wants a map even if the caller does not."""
    for each in predictions:
        if each.defect and not query.heatmap:
            each.defect.heatmap = None
    return predictions
