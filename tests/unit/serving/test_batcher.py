import threading

import pytest

from dualnet.errors import UnavailableError
from dualnet.schemas.messages import Query
from dualnet.serving.batcher import Batcher


class Model:
    """Its first pass lasts until it is released."""

    def __init__(self):
        self.batches, self.started, self.release = [], threading.Event(), threading.Event()

    def predict(self, images, queries, executor):
        self.batches.append(images)
        self.started.set()
        self.release.wait(60)
        return [query.top_k / image for image, query in zip(images, queries, strict=True)]


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def batcher(model):
    """In the middle of a pass."""
    busy = Batcher(None)
    busy.submit(model, [1], Query())
    model.started.wait(60)
    yield busy
    busy.stop()


def test_requests_that_wait_together_share_a_pass(batcher, model):
    answers = [batcher.submit(model, [1], Query(top_k=number)) for number in range(40)]
    model.release.set()
    assert [answer.result(60) for answer in answers] == [[number] for number in range(40)]
    assert list(map(len, model.batches)) == [1, 32, 8]


def test_long_requests_take_turns(batcher, model):
    answers = [batcher.submit(model, [image] * 64, Query(top_k=2)) for image in (1, 2)]
    model.release.set()
    assert [answer.result(60) for answer in answers] == [[2] * 64, [1] * 64]
    assert [batch[0] for batch in model.batches[1:]] == [1, 2, 1, 2]


def test_each_request_is_answered_by_its_own_model(batcher, model):
    other = Model()
    answers = [batcher.submit(each, [5], Query()) for each in (model, other)]
    model.release.set()
    other.release.set()
    assert [answer.result(60) for answer in answers] == [[1], [1]]
    assert (model.batches, other.batches) == ([[1], [5]], [[5]])


def test_an_abandoned_request_is_not_computed(batcher, model):
    abandoned, wanted = (batcher.submit(model, [image], Query()) for image in (2, 5))
    abandoned.cancel()
    model.release.set()
    assert (wanted.result(60), model.batches) == ([1], [[1], [5]])


def test_a_failure_reaches_its_caller_and_no_later_one(batcher, model):
    model.release.set()
    with pytest.raises(ZeroDivisionError):
        batcher.submit(model, [0], Query()).result(60)
    assert batcher.submit(model, [10], Query()).result(60) == [0.5]


def test_a_request_that_comes_after_the_stop_is_refused(batcher, model):
    model.release.set()
    batcher.stop()
    with pytest.raises(UnavailableError):
        batcher.submit(model, [1], Query())
