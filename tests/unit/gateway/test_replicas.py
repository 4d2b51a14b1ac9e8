import asyncio
from unittest.mock import AsyncMock

import pytest

from dualnet.errors import LaggingError, NotFoundError, SetupError, UnavailableError
from dualnet.schemas.messages import Query
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.replicas import DEEP_QUEUE, Predictors, ReplicaHandle


def actor(*outcomes):
    return AsyncMock(predict=AsyncMock(side_effect=outcomes))


def ask(fast, *replicas):
    return asyncio.run(Predictors(Learners(None, fast), replicas).predict([b""], Query()))


def test_a_gateway_prefers_its_own_nodes_replica_until_that_has_a_queue():
    far, near = ReplicaHandle(actor(["far"]), is_near=False), ReplicaHandle(actor(["near"]))
    assert ask(actor(), far, near) == ["near"]
    near.waiting = DEEP_QUEUE + 1
    assert ask(actor(), near, far) == ["far"]


@pytest.mark.parametrize("failure", [ConnectionError, SetupError, MemoryError])
def test_a_broken_replica_loses_no_request_and_is_then_asked_last(failure):
    dead, alive = ReplicaHandle(actor(failure)), ReplicaHandle(actor([1], [2]), is_near=False)
    assert [ask(actor(), dead, alive) for _ in range(2)] == [[1], [2]]
    assert (dead.actor.predict.call_count, dead.waiting) == (1, 0)


def test_the_fast_learner_stands_in_and_an_answer_that_may_lag_comes_last():
    assert ask(actor(["fast"]), ReplicaHandle(actor(LaggingError()))) == ["fast"]
    lagging = ReplicaHandle(actor(LaggingError(), ["old"]))
    assert ask(actor(ConnectionError), ReplicaHandle(actor(*2 * [ConnectionError])), lagging) == [
        "old"
    ]
    assert [call.args[-1] for call in lagging.actor.predict.mock_calls] == [False, True]
    with pytest.raises(UnavailableError):
        ask(actor(ConnectionError), ReplicaHandle(actor(ConnectionError)))


def test_a_refusal_is_an_answer():
    with pytest.raises(NotFoundError):
        ask(actor(["fast"]), ReplicaHandle(actor(NotFoundError())), ReplicaHandle(actor(["other"])))
