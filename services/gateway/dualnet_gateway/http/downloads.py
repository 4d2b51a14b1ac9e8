"""Sends a zip as it is made."""

import itertools

from anyio import CancelScope, to_thread
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from dualnet.files.backup import Chunks


class ZipDownload(StreamingResponse):
    def __init__(self, first: bytes, rest: Chunks) -> None:
        super().__init__(itertools.chain([first], rest), media_type="application/zip")
        self._rest = rest

    @classmethod
    async def of(cls, chunks: Chunks) -> "ZipDownload":
        """Until the first chunk is sent, a failure can still be reported."""
        return cls(await to_thread.run_sync(next, chunks), chunks)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # A backup holds up the removal of files, also if its reader has gone.
            with CancelScope(shield=True):
                await to_thread.run_sync(self._rest.close)
