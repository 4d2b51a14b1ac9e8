"""Answers requests with the model that is served when they arrive."""

import asyncio
import threading
from collections.abc import Callable, Sequence

import torch

from dualnet.engine.answering import ask, embed, require_answerable
from dualnet.engine.engine import Engine
from dualnet.files.state_file import from_raw
from dualnet.schemas import Embeddings, Prediction, Version
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.model import ServedModel
from dualnet_fast.feed import Feed
from dualnet_fast.guessing.careful import Careful
from dualnet_fast.index import versions
from dualnet_fast.index.index import LabelIndex


class Predictions:
    def __init__(
        self,
        index: LabelIndex,
        feed: Feed,
        engine: Engine,
        careful: Callable[[ServedModel], Careful],
    ) -> None:
        self._careful = careful
        self._index, self._feed = index, feed
        self._reading = threading.Lock()
        self._read: tuple[Version, ServedModel] | None = None
        self._engine = engine

    async def predict(self, images: Sequence[Picture], query: Query) -> list[Prediction]:
        pending = 0 if self._index.published.pinned else await self._feed.reflect(query.after)
        earlier = await asyncio.to_thread(self._version, query.version) if query.version else None
        now = self._index.published
        require_answerable(model := earlier or now.answering, query, now.pinned is not None)
        careful = await asyncio.to_thread(self._careful, model) if query.careful else None
        answers = await ask(self._engine, model, images, query)
        for each in answers if model is now.current or not earlier else ():
            each.prediction.pending = pending
        for feature, prediction, brightness in answers if query.monitor and not earlier else ():
            self._index.monitor.drift.see(
                prediction, feature, query.task, brightness, was_asked=True
            )
            self._index.monitor.drift.see_part(model, prediction)
        if not careful:
            return [each.prediction for each in answers]
        served = torch.stack([each.feature for each in answers])
        theirs = torch.stack([from_raw(each.teacher or b"", torch.half) for each in images])
        predictions = await asyncio.to_thread(careful.answer, served, theirs, [query] * len(images))
        return [
            it.model_copy(update={"pending": answers[0].prediction.pending}) for it in predictions
        ]

    async def embed(self, images: Sequence[Picture]) -> Embeddings:
        return await embed(self._engine, self._index.published.answering, images)

    def _version(self, name: str) -> ServedModel:
        """The last one that was read stays in memory, as an evaluation asks it again and again."""
        now, archive = self._index.published, self._index.archive
        if now.pinned and name in (now.pinned.version, now.pinned.version.partition("-")[0]):
            return now.pinned
        if name == "current" or archive is None or archive.find(name).name == now.current.version:
            return versions.named(self._index, name)
        with self._reading:
            if self._read is None or self._read[0] != archive.find(name):
                self._read = archive.find(name), versions.named(self._index, name)
            return self._read[1]
