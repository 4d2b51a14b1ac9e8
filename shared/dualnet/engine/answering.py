"""What the fast learner and a replica both do with a request."""

import asyncio
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from dualnet.engine.engine import Engine
from dualnet.engine.signal import Signal
from dualnet.errors import NeedsFilesError, NotFoundError, UnavailableError
from dualnet.schemas import Embeddings
from dualnet.schemas.messages import SMALL_REQUEST, Picture, Query
from dualnet.serving.model import Answer, ServedModel, embeddings_in

WAIT_SECONDS = 2
LONGEST_PIECE = 4
"""Times the engine's own. Another large request waits for one piece at most."""
FEW_CHANGES, MOST_CHANGES = 128, 2000


async def ask(
    engine: Engine, model: ServedModel, images: Sequence[Picture], query: Query
) -> list[Answer]:
    """A small request passes the large ones, which share the workers piece by piece."""
    if not all(model.can_use(each, query) for each in images):
        raise NeedsFilesError("The model needs the images' files.")
    if query.task is not None:  # Or the engine would fit it, while other requests wait.
        await asyncio.to_thread(model.for_task, query.task)

    def predict(some: Sequence[Picture]) -> list[Answer]:
        return model.predict(some, [query] * len(some), engine.run)

    if len(images) <= SMALL_REQUEST:
        return await engine.answer(engine.team, partial(predict, images))
    pieces, answers = _pieces(len(images), engine), dict[int, list[Answer]]()

    async def keep_a_worker_busy() -> None:
        for at in pieces:
            answers[at.start] = await engine.answer(engine.workers, partial(predict, images[at]))

    await asyncio.gather(*(keep_a_worker_busy() for _ in range(engine.cores)))
    return [each for start in sorted(answers) for each in answers[start]]


def _pieces(count: int, engine: Engine) -> Iterator[slice]:
    """Long pieces spare passes over the read-out. The last are short, so workers end together."""
    start, shortest = 0, min(engine.piece, math.ceil(count / engine.cores))
    while start < count:
        size = shortest * min(LONGEST_PIECE, max(1, (count - start) // (2 * engine.batch)))
        yield slice(start, start + size)
        start += size


async def embed(engine: Engine, model: ServedModel, images: Sequence[Picture]) -> Embeddings:
    rows = embeddings_in(await ask(engine, model, images, Query(top_k=1, inspects=False))).tolist()
    return Embeddings.model_construct(embeddings=rows, model_version=model.version)


class Patience:
    """Lets an answer wait for the changes before it, unless they will clearly take too long.

    A position is the number of changes that the model reflects.
    """

    def __init__(self, moved: Signal) -> None:
        self._moved, self._missed, self._reach = moved, 0, MOST_CHANGES
        """The position that the last wait in vain was for, and the changes that it saw done."""

    async def wait(self, position: Callable[[], int], target: int) -> None:
        start = position()
        reach = self._reach if start < self._missed else max(FEW_CHANGES, self._reach)
        if not 0 < target - start <= reach:
            return
        if not await self._moved.wait_for(lambda: position() >= target, WAIT_SECONDS):
            self._missed, self._reach = target, position() - start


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
