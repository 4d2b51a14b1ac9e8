"""What the fast learner and a replica both do with a request."""

import asyncio
from collections.abc import Sequence

from dualnet.errors import NotFoundError, UnavailableError
from dualnet.runtime.cpu import Executor
from dualnet.runtime.priority import give_way
from dualnet.schemas import Embeddings
from dualnet.schemas.messages import SMALL_REQUEST, Query
from dualnet.serving.batcher import Batcher
from dualnet.serving.model import Answer, ServedModel, embeddings_in

FEW_LABELS = 4
LABEL_WAIT_SECONDS = 2
POLL_SECONDS = 0.005


class Answering:
    """Large requests have a batcher of their own, which gives way to the small ones'."""

    def __init__(self, for_small: Executor, for_large: Executor) -> None:
        self._small, self._large = Batcher(for_small), Batcher(for_large, give_way)

    async def ask(self, model: ServedModel, images: Sequence[bytes], query: Query) -> list[Answer]:
        if query.task is not None:  # Or the batcher would fit it, while other requests wait.
            await asyncio.to_thread(model.for_task, query.task)
        batcher = self._small if len(images) <= SMALL_REQUEST else self._large
        return await asyncio.wrap_future(batcher.submit(model, images, query))

    async def embed(self, model: ServedModel, images: Sequence[bytes]) -> Embeddings:
        rows = embeddings_in(await self.ask(model, images, Query(top_k=1, inspects=False))).tolist()
        return Embeddings.model_construct(embeddings=rows, model_version=model.version)

    def stop(self) -> None:
        self._small.stop()
        self._large.stop()


def is_about_to_reflect(model: ServedModel, event: int, has_untaught: bool) -> bool:
    """Few labels are missing, or there is no class to name yet. That is worth a short wait."""
    missing, is_blank = event - model.event, event > 0 and not model.scorer.classes
    return (missing <= FEW_LABELS or is_blank) if missing > 0 else (is_blank and has_untaught)


def require_answerable(model: ServedModel, query: Query, is_pinned: bool) -> None:
    """A request that the model cannot answer would fail its whole batch."""
    task = query.task
    if query.similar:
        _ = model.read_out
    if task is None or not model.labels.entries:
        return
    if (labeled := model.labels.classes(task)).keys() & model.scorer.classes:
        return
    if query.version:
        raise NotFoundError(f"{model.version} does not know the task {task!r}.")
    if is_pinned:
        raise NotFoundError(f"{model.version} is pinned, and does not know the task {task!r}.")
    if labeled or model.event < query.after:
        raise UnavailableError(f"No label of the task {task!r} has been learned yet.")
    raise NotFoundError(f"No labelled sample has the task {task!r}.")
