"""Joins small requests that wait together, so that they share one call to the model."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from dualnet.schemas import Prediction
from dualnet.schemas.messages import Picture, Query

CALLS_AT_ONCE = 2
"""The model works on one while the other's answers go out, and the next requests come in."""
MOST_IMAGES = 32
NEARLY = 0.75

Predict = Callable[[list[Picture], Query], Awaitable[list[Prediction]]]


class _Request(NamedTuple):
    images: Sequence[Picture]
    after: int
    answers: asyncio.Future[list[Prediction]]


class _Queue:
    def __init__(self) -> None:
        self.waiting: list[_Request] = []
        self.calls: dict[asyncio.Task[None], list[_Request]] = {}


class Batcher:
    """A lone request starts at once. One that is cancelled costs no further work."""

    def __init__(self, predict: Predict) -> None:
        self._predict, self._queues = predict, dict[Query, _Queue]()

    async def predict(self, images: list[Picture], query: Query) -> list[Prediction]:
        request = _Request(images, query.after, asyncio.get_running_loop().create_future())
        queue = self._queues.setdefault(query := query._replace(after=0), _Queue())
        queue.waiting.append(request)
        self._start_calls(query, queue)
        try:
            return await request.answers
        except asyncio.CancelledError:
            queue.waiting = [each for each in queue.waiting if not each.answers.done()]
            for call, batch in queue.calls.items():
                if all(each.answers.done() for each in batch):
                    call.cancel()
            raise

    def _start_calls(self, query: Query, queue: _Queue) -> None:
        def go_on(call: asyncio.Task[None]) -> None:
            del queue.calls[call]
            self._start_calls(query, queue)

        while queue.waiting and len(queue.calls) < CALLS_AT_ONCE:
            # Calls of about equal size keep the model evenly busy.
            others = sum(map(len, queue.calls.values()))
            if len(queue.waiting) < NEARLY * others:
                return
            share = math.ceil((len(queue.waiting) + others) / 2) if others else len(queue.waiting)
            batch = _take(queue.waiting, share)
            queue.calls[call := asyncio.create_task(self._answer(batch, query))] = batch
            call.add_done_callback(go_on)
        if not queue.calls:
            del self._queues[query]

    async def _answer(self, batch: list[_Request], query: Query) -> None:
        images = [image for each in batch for image in each.images]
        try:
            answers = iter(
                await self._predict(images, query._replace(after=max(it.after for it in batch)))
            )
        except Exception as error:
            for each in (each for each in batch if not each.answers.done()):
                each.answers.set_exception(error)
            return
        for each in batch:
            its = [next(answers) for _ in each.images]
            if not each.answers.done():
                each.answers.set_result(its)


def _take(waiting: list[_Request], count: int) -> list[_Request]:
    batch, room = list[_Request](), MOST_IMAGES
    while waiting and len(batch) < count and room > 0:
        batch.append(waiting.pop(0))
        room -= len(batch[-1].images)
    return batch
