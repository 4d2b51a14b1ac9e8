"""Unpacks a compressed body a piece at a time, so that the limits on bodies see its true size."""

import asyncio
import zlib
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualnet_gateway.http.errors import problem

ENCODINGS = "gzip", "x-gzip", "deflate"
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
PIECE_BYTES = 2**20


@dataclass
class Compression:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if scope["type"] == "http" else Headers()
        encoding = headers.get("content-encoding", "").strip().lower()
        if encoding in ENCODINGS:
            return await self.app(scope, _Unpacker(receive), send)
        if encoding in ("", "identity", "utf-8"):  # Some clients give their charset here.
            return await self.app(scope, receive, send)
        detail = f"Send the body as it is, or with gzip, and not with {encoding[:100]}."
        return await problem(415, detail, {"Accept-Encoding": "gzip, deflate"})(
            scope, receive, send
        )


class _Unpacker:
    def __init__(self, receive: Receive) -> None:
        self._receive, self._stream = receive, zlib.decompressobj(GZIP_OR_ZLIB)
        self._packed, self._more_comes = b"", True

    async def __call__(self) -> Message:
        if not self._packed:
            if (message := await self._receive())["type"] != "http.request":
                return message
            self._packed, self._more_comes = (
                message.get("body", b""),
                message.get("more_body", False),
            )
        if self._stream.eof and self._packed:  # Files of gzip may follow one another.
            self._stream = zlib.decompressobj(GZIP_OR_ZLIB)
        await asyncio.sleep(0)  # One message can unpack to very many pieces.
        piece = b""
        try:
            if self._packed:
                piece = self._stream.decompress(self._packed, PIECE_BYTES)
                self._packed = self._stream.unused_data or self._stream.unconsumed_tail
            if not (has_more := self._more_comes or bool(self._packed)) and not self._stream.eof:
                raise zlib.error("it is cut short")
        except zlib.error as error:
            detail = f"The body is not what its Content-Encoding says: {error}"
            raise HTTPException(422, detail) from error
        return {"type": "http.request", "body": piece, "more_body": has_more}
