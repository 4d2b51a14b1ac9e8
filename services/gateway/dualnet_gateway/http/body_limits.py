"""Bounds the bytes of one request's body, and of all that are being handled."""

import asyncio
from collections import Counter

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualnet_gateway.http.auth import caller_of
from dualnet_gateway.http.errors import RETRY_SOON

FULL_BODIES_AT_ONCE = 4
SMALL_SHARE, TINY_SHARE = 1 / 16, 1 / 2048
"""Of the limit. Small bodies have a pool of their own, and tiny ones are always let in."""
MOST_OF_THE_REST = 3 / 4


class Pool:
    """A caller gets most of the bytes that the others have left, and so never all."""

    def __init__(self, size: int) -> None:
        self._size, self._held = size, Counter[str]()

    def add(self, caller: str, size: int) -> None:
        self._held[caller] += size
        if not self._held[caller]:
            del self._held[caller]

    def is_overdrawn_by(self, caller: str) -> bool:
        own = self._held[caller]
        return own > MOST_OF_THE_REST * (self._size - self._held.total() + own)


class BodyLimits:
    def __init__(self, app: ASGIApp, limit: int, patience: float = 60) -> None:
        """A body may be silent for `patience` seconds, or a lost client would hold it for ever."""
        self.app, self.limit, self.patience = app, limit, patience
        self._small, self._large = Pool(limit), Pool(FULL_BODIES_AT_ONCE * limit)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        announced, caller = int(Headers(scope=scope).get("content-length", 0)), caller_of(scope)
        size, is_whole = 0, False

        async def receive_within_limit() -> Message:
            nonlocal size, is_whole
            self._check_size(announced)
            try:
                message = await asyncio.wait_for(receive(), None if is_whole else self.patience)
            except TimeoutError:
                raise HTTPException(408, "The body stopped coming. Try again.") from None
            is_whole = not message.get("more_body")
            if chunk := len(message.get("body", b"")):
                self._pool_for(size).add(caller, -size)
                size += chunk
                self._pool_for(size).add(caller, size)
                self._check_size(size)
                if size > TINY_SHARE * self.limit and self._pool_for(size).is_overdrawn_by(caller):
                    raise HTTPException(503, "Too many uploads at once. Try again.", RETRY_SOON)
            return message

        try:
            await self.app(scope, receive_within_limit, send)
        finally:
            self._pool_for(size).add(caller, -size)

    def _pool_for(self, size: int) -> Pool:
        return self._small if size <= SMALL_SHARE * self.limit else self._large

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            detail = f"The body exceeds {self.limit} bytes. Send fewer images at once."
            raise HTTPException(413, detail)
