"""Counts and times requests."""

import time
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dualnet_gateway.service.projects import Directory


@dataclass
class Timing:
    app: ASGIApp
    directory: Directory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, note_status)
        finally:
            route = scope["route"].path_format if "route" in scope else "other"
            metrics = (scope["target"].service or self.directory.default).metrics
            metrics.count_request(route, scope["method"], status, time.perf_counter() - start)
