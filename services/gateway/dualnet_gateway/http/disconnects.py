"""Drops the work of a client that has gone."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

Outcome = TypeVar("Outcome")


async def while_connected(request: Request, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """The body must have been read, so that the next message can only be the disconnection."""
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        is_abandoned = working.cancel()
    if is_abandoned:
        raise ClientDisconnect
    return working.result()
