"""What the fast learner and a replica both do with a request."""

import asyncio
import time
from collections.abc import Callable, Sequence

from dualnet.errors import NeedsFilesError, NotFoundError, UnavailableError
from dualnet.runtime.cpu import Executor
from dualnet.runtime.priority import give_way
from dualnet.schemas import Embeddings
from dualnet.schemas.messages import SMALL_REQUEST, Picture, Query
from dualnet.serving.batcher import Batcher
from dualnet.serving.model import Answer, ServedModel, embeddings_in

WAIT_SECONDS = 2
FEW_CHANGES, MOST_CHANGES = 128, 2000
POLL_SECONDS = 0.005


class Answering:
    """Large requests have a batcher of their own, which gives way to the small ones'."""

    def __init__(self, for_small: Executor, for_large: Executor) -> None:
        self._small, self._large = Batcher(for_small), Batcher(for_large, give_way)

    async def ask(
        self, model: ServedModel, images: Sequence[Picture], query: Query
    ) -> list[Answer]:
        if not all(model.can_use(each, query) for each in images):
            raise NeedsFilesError("The model needs the images' files.")
        if query.task is not None:  # Or the batcher would fit it, while other requests wait.
            await asyncio.to_thread(model.for_task, query.task)
        batcher = self._small if len(images) <= SMALL_REQUEST else self._large
        return await asyncio.wrap_future(batcher.submit(model, images, query))

    async def embed(self, model: ServedModel, images: Sequence[Picture]) -> Embeddings:
        rows = embeddings_in(await self.ask(model, images, Query(top_k=1, inspects=False))).tolist()
        return Embeddings.model_construct(embeddings=rows, model_version=model.version)

    def stop(self) -> None:
        self._small.stop()
        self._large.stop()


class Patience:
    """Lets an answer wait for the changes before it, unless they will clearly take too long.

    A position is the number of changes that the model reflects.
    """

    def __init__(self) -> None:
        self._missed, self._reach = 0, MOST_CHANGES
        """The position that the last wait in vain was for, and the changes that it saw done."""

    async def wait(self, position: Callable[[], int], target: int) -> None:
        start, deadline = position(), time.monotonic() + WAIT_SECONDS
        is_still_behind = start < self._missed
        if target - start > (self._reach if is_still_behind else max(FEW_CHANGES, self._reach)):
            return
        while (now := position()) < target:
            if time.monotonic() > deadline:
                self._missed, self._reach = target, now - start
                return
            await asyncio.sleep(POLL_SECONDS)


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
