import asyncio
import threading
import time

import pytest

from dualnet.engine.answering import ask
from dualnet.engine.engine import BURST_SECONDS, SPARED_SHARE, Engine
from dualnet.schemas.messages import Query
from tests.support import CPU


class Model:
    def __init__(self):
        self.pieces, self.release = [], threading.Event()

    def can_use(self, picture, query):
        return True

    def predict(self, images, queries, executor):
        self.pieces.append(images)
        self.release.wait(60)
        return images


async def started(engine, model, images):
    task = asyncio.create_task(ask(engine, model, images, Query()))
    for _ in range(3):
        await asyncio.sleep(0)
    return task


def test_long_requests_take_turns_and_keep_their_order():
    async def main():
        tasks = [await started(engine, model, each) for each in requests]
        model.release.set()
        return await asyncio.gather(*tasks)

    engine, model, requests = Engine(CPU, cores=1), Model(), [[*range(12)], [*range(100, 112)]]
    assert asyncio.run(main()) == requests
    assert [piece[0] for piece in model.pieces][:2] == [0, 100]


def test_a_long_request_that_is_cancelled_gets_no_further_pass():
    async def main():
        (await started(engine, model, [1] * 40)).cancel()
        await asyncio.sleep(0)
        model.release.set()
        await ask(engine, model, [2] * 8, Query())

    engine, model = Engine(CPU, cores=1), Model()
    asyncio.run(main())
    assert sum(piece[0] == 1 for piece in model.pieces) <= 1


def test_the_pieces_of_a_long_request_shrink_towards_its_end():
    model, images = Model(), [*range(100)]
    model.release.set()
    assert asyncio.run(ask(Engine(CPU, cores=2), model, images, Query())) == images
    assert [len(each) for each in sorted(model.pieces)] == [16, 16, 16, 12, 8, 8, *[4] * 6]


@pytest.mark.parametrize("is_training", [False, True])
def test_under_steady_load_the_engine_rests_only_for_training(is_training, monkeypatch):
    def work():
        clock[0] += 1

    def sleep(seconds):
        rests.append(seconds)
        clock[0] += seconds

    clock, rests, engine = [10.0**6], [], Engine(CPU)
    engine.spares_training = is_training
    fake = type(time)("time")
    fake.monotonic, fake.sleep = lambda: clock[0], sleep
    monkeypatch.setattr("dualnet.engine.engine.time", fake)
    for _ in range(BURST_SECONDS + 4):
        asyncio.run(engine.answer(engine.team, work))
    after_the_burst = [pytest.approx(SPARED_SHARE / (1 - SPARED_SHARE))] * 3
    assert [each for each in rests if each > 1e-6] == after_the_burst * is_training
