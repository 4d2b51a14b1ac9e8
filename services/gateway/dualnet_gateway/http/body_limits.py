"""Bounds the bytes of one request's body, and of all that are being handled."""

import asyncio
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualnet_gateway.http.errors import RETRY_SOON

FULL_BODIES_AT_ONCE = 4


@dataclass
class BodyLimits:
    app: ASGIApp
    limit: int
    patience: float = 60
    """Seconds of silence in a body. A client that has vanished would hold its bytes for ever."""
    _held: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        announced = int(Headers(scope=scope).get("content-length", 0))
        size, is_whole = 0, False

        async def receive_within_limit() -> Message:
            nonlocal size, is_whole
            self._check_size(announced)
            try:
                message = await asyncio.wait_for(receive(), None if is_whole else self.patience)
            except TimeoutError:
                raise HTTPException(408, "The body stopped coming. Try again.") from None
            is_whole = not message.get("more_body")
            chunk = len(message.get("body", b""))
            size += chunk
            self._held += chunk
            self._check_size(size)
            if chunk and self._held > FULL_BODIES_AT_ONCE * self.limit:
                raise HTTPException(503, "Too many large uploads at once. Try again.", RETRY_SOON)
            return message

        try:
            await self.app(scope, receive_within_limit, send)
        finally:
            self._held -= size

    def _check_size(self, size: int) -> None:
        if size > self.limit:
            detail = f"The body exceeds {self.limit} bytes. Send fewer images at once."
            raise HTTPException(413, detail)
