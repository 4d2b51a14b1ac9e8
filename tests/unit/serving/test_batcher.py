import threading

import pytest

from dualnet.schemas import Query
from dualnet.serving.batcher import Batcher


def test_requests_that_wait_together_share_a_pass():
    batches, started, release = [], threading.Event(), threading.Event()

    def predict(images, queries):
        batches.append(len(images))
        started.set()
        release.wait(60)
        return [(image, query.top_k) for image, query in zip(images, queries, strict=True)]

    predictor = Batcher(predict)
    answers = predictor.submit([0], Query(top_k=0))
    started.wait(60)
    for number in range(1, 41):
        answers += predictor.submit([number], Query(top_k=number))
    release.set()
    assert [answer.result(60) for answer in answers] == [(n, n) for n in range(41)]
    assert batches == [1, 32, 8]


def test_a_failure_reaches_its_caller_and_no_later_one():
    predictor = Batcher(lambda images, _: [1 / image for image in images])
    with pytest.raises(ZeroDivisionError):
        predictor.submit([0], Query())[0].result(60)
    assert predictor.submit([2], Query())[0].result(60) == 0.5
