"""Carries predictions between a gateway and an actor on its node, through a Unix socket.

A call through Ray takes over two milliseconds, which is half as long as the network does.
"""

import asyncio
import contextlib
import json
import logging
import os
import struct
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from dualnet import errors
from dualnet.schemas import Prediction
from dualnet.schemas.messages import Picture, Query

LENGTHS = struct.Struct("!QQ")
"""Of a message's JSON, and of the bytes after it."""
BUFFER_BYTES = 2**22
ANSWERS = TypeAdapter(list[Prediction])

Predict = Callable[..., Awaitable[list[Prediction]]]
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]

log = logging.getLogger(__name__)


class ShortcutServer:
    def __init__(self, predict: Predict) -> None:
        self._predict = predict
        self._starting: asyncio.Future[str] | None = None

    async def path(self) -> str:
        """It starts to listen at the first call, in a folder that only this user can open."""
        self._starting = self._starting or asyncio.ensure_future(self._listen())
        return await asyncio.shield(self._starting)

    async def _listen(self) -> str:
        path = str(Path(tempfile.mkdtemp(dir=os.environ.get("RAY_TMPDIR")), "predict"))
        self._server = await asyncio.start_unix_server(self._serve, path, limit=BUFFER_BYTES)
        return path

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A connection has one call at a time, and hanging up cancels it."""
        call: asyncio.Task[None] | None = None
        with contextlib.suppress(EOFError, OSError), contextlib.closing(writer):
            while True:
                call = asyncio.create_task(self._answer(*await _receive(reader), writer))
        if call:
            call.cancel()

    async def _answer(self, head: Any, body: bytes, writer: asyncio.StreamWriter) -> None:
        project, sizes, query, *others = head
        try:
            answers = await self._predict(project, _pictures(sizes, body), Query(*query), *others)
            _send(writer, None, [ANSWERS.dump_json(answers)])
        except errors.DualnetError as error:
            _send(writer, [type(error).__name__, str(error)], [])
        except Exception:
            log.exception("A prediction failed")
            writer.close()


class Shortcut:
    """Raises OSError or EOFError if the actor is gone, or is on another node."""

    def __init__(self, path: str) -> None:
        self._path, self._idle = path, list[Connection]()

    async def predict(
        self, project: str, images: Sequence[Picture], query: Query, *others: object
    ) -> list[Prediction]:
        reader, writer = self._idle.pop() if self._idle else await self._connect()
        sizes = [
            [None if pixels is None else len(pixels), None if file is None else len(file)]
            for pixels, file, _ in images
        ]
        parts = [bytes(part) for each in images for part in each if part is not None]
        try:
            _send(writer, [project, sizes, query, *others], parts)
            refusal, answers = await _receive(reader)
        except BaseException:
            writer.close()
            raise
        self._idle.append((reader, writer))
        if refusal:
            raise getattr(errors, refusal[0])(refusal[1])
        return ANSWERS.validate_json(answers)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    async def _connect(self) -> Connection:
        return await asyncio.open_unix_connection(self._path, limit=BUFFER_BYTES)


def _send(writer: asyncio.StreamWriter, head: object, parts: Sequence[bytes]) -> None:
    text = json.dumps(head).encode()
    writer.write(b"".join([LENGTHS.pack(len(text), sum(map(len, parts))), text, *parts]))


async def _receive(reader: asyncio.StreamReader) -> tuple[Any, bytes]:
    head, body = LENGTHS.unpack(await reader.readexactly(LENGTHS.size))
    return json.loads(await reader.readexactly(head)), await reader.readexactly(body)


def _pictures(sizes: list[list[int | None]], body: bytes) -> list[Picture]:
    pictures, at = [], 0
    for side, length in sizes:
        pixels = file = None
        if side is not None:
            pixels = np.frombuffer(body, np.uint8, 3 * side**2, at).reshape(side, side, 3)
            at += pixels.size
        if length is not None:
            file = body[at : (at := at + length)]
        pictures.append(Picture(pixels, file))
    return pictures
