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
