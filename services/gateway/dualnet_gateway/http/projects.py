"""Sends `/projects/NAME/…` to the bare routes, with that project's service."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from redis import RedisError
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet.errors import NotFoundError
from dualnet.project import DEFAULT
from dualnet.runtime.logs import log_project
from dualnet.schemas import Result
from dualnet.schemas.messages import Posted
from dualnet_gateway.http.errors import store_is_down
from dualnet_gateway.service.projects import Directory, no_such_project
from dualnet_gateway.service.service import Service

NAMED = re.compile(r"/projects/(?P<name>[^/]+)(?P<route>/.*)?", re.DOTALL)
WHOLE_SERVICE = re.compile(r"/projects(/.*)?|/metrics/.+", re.DOTALL)
"""No project has these routes."""


@dataclass
class Target:
    name: str
    service: Service | None
    route: str | None
    """Within the project. None for one of the whole service's, which may be about the project."""


@dataclass
class ProjectPaths:
    app: ASGIApp
    directory: Directory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        named = NAMED.fullmatch(scope["path"])
        name, route = named.groups() if named else (DEFAULT, scope["path"])
        route = None if route is None or WHOLE_SERVICE.fullmatch(route) else route
        scope["directory"] = self.directory
        try:
            scope["target"] = Target(name, await self.directory.find(name), route)
        except RedisError:
            return await store_is_down()(scope, receive, send)
        if scope["target"].service:
            log_project.set(name)
        if named and route:  # As a root, it stays in a redirect.
            scope["root_path"] = scope["path"].removesuffix(route)
        return await self.app(scope, receive, send)


async def _service(request: Request) -> Service:
    target: Target = request.scope["target"]
    if not target.service:
        raise NotFoundError(no_such_project(target.name))
    return target.service


async def to_store(request: Request, items: Sequence[Posted | Result]) -> Service:
    """The project's service, once it has a scale for the deep images among these."""
    files = [each.image for each in items if isinstance(each, Posted)]
    directory: Directory = request.scope["directory"]
    return await directory.with_scale(await _service(request), files)


ProjectService = Annotated[Service, Depends(_service)]
"""A route's argument, for the service of the project that the request names."""
