import asyncio

import pytest

from dualnet.schemas.messages import Query
from dualnet_gateway.service.batcher import Batcher


class Model:
    """Its calls last until it is released."""

    def __init__(self):
        self.batches, self.queries, self.release = [], [], asyncio.Event()
        self.batcher = Batcher(self.predict)

    async def predict(self, images, query):
        self.batches.append(images)
        self.queries.append(query)
        await self.release.wait()
        return [query.top_k / image for image in images]

    async def ask(self, *images, **query):
        task = asyncio.create_task(self.batcher.predict(list(images), Query(**query)))
        for _ in range(3):
            await asyncio.sleep(0)
        return task

    async def answers(self, tasks):
        self.release.set()
        return await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
def anyio_backend():
    return "asyncio"


pytestmark = pytest.mark.anyio


async def test_requests_that_wait_together_share_a_call_and_each_gets_its_own_answers():
    model = Model()
    tasks = [await model.ask(number, -number, top_k=1) for number in range(1, 51)]
    assert await model.answers(tasks) == [[1 / number, -1 / number] for number in range(1, 51)]
    assert list(map(len, model.batches)) == [2, 2, 32, 32, 32]
    await asyncio.sleep(0)
    assert model.batcher._queues == {}


async def test_a_call_has_one_kind_of_query_and_waits_for_its_newest_event():
    model = Model()
    tasks = [await model.ask(1, after=number) for number in (1, 2, 4, 3, 5)]
    tasks.append(await model.ask(1, top_k=9))
    assert await model.answers(tasks) == [[5]] * 5 + [[9]]
    assert [(it.top_k, it.after) for it in model.queries] == [
        (5, 1),
        (5, 2),
        (9, 0),
        (5, 4),
        (5, 5),
    ]


async def test_an_abandoned_request_is_not_computed_and_holds_up_no_other():
    model = Model()
    first, second, abandoned, wanted = [await model.ask(image) for image in (1, 2, 3, 5)]
    for each in (abandoned, first):
        each.cancel()
    while len(model.batches) < 3:
        await asyncio.sleep(0)
    assert (await model.answers([second, wanted]), model.batches) == ([[2.5], [1]], [[1], [2], [5]])


async def test_a_failure_reaches_its_caller_and_no_later_one():
    model = Model()
    [failure] = await model.answers([await model.ask(0)])
    assert isinstance(failure, ZeroDivisionError)
    assert await model.answers([await model.ask(10)]) == [[0.5]]
