"""The API key."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet_gateway.problems import problem

OPEN_PATHS = ("/healthz", "/readyz")


@dataclass(repr=False)
class RequireKey:
    app: ASGIApp
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS and not self._fits(scope):
            detail = "Send the service's API key as 'Authorization: Bearer <key>'."
            app = problem(401, detail, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)

    def _fits(self, scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.encode("latin-1"), self.key.encode())
        return scheme.lower() == "bearer" and matches
