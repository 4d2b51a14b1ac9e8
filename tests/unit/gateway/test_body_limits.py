import asyncio

import pytest
from fastapi import HTTPException, Request

from dualnet_gateway.http.body_limits import FULL_BODIES_AT_ONCE, BodyLimits


def test_a_client_that_vanishes_gives_its_bytes_back():
    async def read(scope, receive, send):
        await Request(scope, receive).body()

    async def post_and_vanish():
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(10), "more_body": True})
        await intake({"type": "http", "headers": []}, messages.get, None)

    intake = BodyLimits(read, limit=10, patience=0.01)
    for _ in range(FULL_BODIES_AT_ONCE + 1):
        with pytest.raises(HTTPException, match="408"):
            asyncio.run(post_and_vanish())


def test_stalled_uploads_leave_room_for_small_ones_and_for_other_keys():
    async def read(scope, receive, send):
        await Request(scope, receive).body()

    async def upload(key, size, stalls=False):
        """Whether it was let in."""
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": bytes(size), "more_body": stalls})
        scope = {"type": "http", "headers": [], "state": {"key": key}}
        uploads.append(task := asyncio.create_task(intake(scope, messages.get, None)))
        while not (task.done() or (stalls and messages.empty())):
            await asyncio.sleep(0)
        await asyncio.wait([task], timeout=0.01)
        return not (task.done() and task.exception())

    async def scene():
        assert [await upload("greedy", limit, stalls=True) for _ in range(5)].count(True) == 3
        assert await upload("greedy", limit // 20)
        assert await upload("other", limit // 2)
        assert not all([await upload("greedy", limit // 20, stalls=True) for _ in range(20)])
        assert await upload("other", limit // 20)

    limit, uploads = 2**20, []
    intake = BodyLimits(read, limit)
    asyncio.run(scene())
