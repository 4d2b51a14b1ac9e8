"""Answers requests with the model that is served when they arrive."""

import asyncio
import threading
from collections.abc import Sequence

import torch

from dualnet.errors import NotFoundError, UnavailableError
from dualnet.runtime.cpu import EachCore, Executor
from dualnet.runtime.priority import give_way
from dualnet.schemas import SMALL_REQUEST, Embeddings, Prediction, Query, Version
from dualnet.serving.batcher import Batcher
from dualnet.serving.model import Answer, ServedModel, embeddings_in
from dualnet_fast.feed import Feed
from dualnet_fast.index import versions
from dualnet_fast.index.index import LabelIndex


class Predictions:
    """Large requests have a batcher of their own, which gives way to the small ones'."""

    def __init__(
        self, index: LabelIndex, feed: Feed, executor: Executor, device: torch.device
    ) -> None:
        self._index, self._feed = index, feed
        self._reading = threading.Lock()
        self._read: tuple[Version, ServedModel] | None = None
        self._small, self._large = Batcher(executor), Batcher(EachCore(device), give_way)

    async def predict(self, images: Sequence[bytes], query: Query) -> list[Prediction]:
        if not self._index.published.pinned:
            await self._feed.reflect(query.after)
        earlier = await asyncio.to_thread(self._version, query.version) if query.version else None
        model = self._model_for(query, earlier)
        if query.task is not None:  # Or the batcher would fit it, while other requests wait.
            await asyncio.to_thread(model.for_task, query.task)
        answers = await self._ask(model, images, query)
        for feature, prediction in () if earlier else answers:
            self._index.monitor.drift.see(prediction, feature, query.task)
        return [each.prediction for each in answers]

    async def embed(self, images: Sequence[bytes]) -> Embeddings:
        model = self._index.published.answering
        rows = embeddings_in(await self._ask(model, images, Query(top_k=1))).tolist()
        return Embeddings.model_construct(embeddings=rows, model_version=model.version)

    def stop(self) -> None:
        self._small.stop()
        self._large.stop()

    async def _ask(self, model: ServedModel, images: Sequence[bytes], query: Query) -> list[Answer]:
        batcher = self._small if len(images) <= SMALL_REQUEST else self._large
        return await asyncio.wrap_future(batcher.submit(model, images, query))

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

    def _model_for(self, query: Query, earlier: ServedModel | None) -> ServedModel:
        """A request that it cannot answer is refused here, or it would fail its whole batch."""
        now, task = self._index.published, query.task
        model = earlier or now.answering
        if query.similar:
            _ = model.read_out
        if task is None or not model.labels.entries:
            return model
        if (labeled := model.labels.classes(task)).keys() & model.scorer.classes:
            return model
        if earlier:
            raise NotFoundError(f"{model.version} does not know the task {task!r}.")
        if now.pinned:
            raise NotFoundError(f"{model.version} is pinned, and does not know the task {task!r}.")
        if labeled or model.event < query.after:
            raise UnavailableError(f"No label of the task {task!r} has been learned yet.")
        raise NotFoundError(f"No labelled sample has the task {task!r}.")
