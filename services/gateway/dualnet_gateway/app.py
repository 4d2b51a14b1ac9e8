"""Puts the routes and their guards together."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse

from dualnet.settings import Settings
from dualnet_gateway.http import openapi
from dualnet_gateway.http.auth import Access
from dualnet_gateway.http.body_limits import BodyLimits
from dualnet_gateway.http.compression import Compression
from dualnet_gateway.http.errors import handle_errors
from dualnet_gateway.http.paths import RawPaths
from dualnet_gateway.http.projects import ProjectPaths
from dualnet_gateway.http.timing import Timing
from dualnet_gateway.routes import (
    admin,
    cameras,
    console,
    predict,
    projects,
    review,
    samples,
    status,
    stream,
    versions,
)
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.projects import Directory
from dualnet_gateway.service.replicas import ReplicaHandle


def create_app(
    settings: Settings, learners: Learners, replicas: Sequence[ReplicaHandle] = ()
) -> FastAPI:
    directory = Directory(settings, learners, replicas)
    app = FastAPI(
        title="dualnet",
        summary="An image classifier that never stops learning.",
        version=version("dualnet"),
        responses=openapi.PROBLEMS,
        servers=[{"url": "."}],
        root_path_in_servers=False,
        docs_url=None,
        redoc_url=None,
    )

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        """Its addresses are relative, as a proxy may put the service under any path."""
        return get_swagger_ui_html(openapi_url="openapi.json", title="dualnet")

    handle_errors(app)
    app.add_middleware(BodyLimits, limit=settings.max_request_bytes)
    app.add_middleware(Compression)
    app.add_middleware(Access, settings=settings)
    app.add_middleware(Timing, directory=directory)
    app.add_middleware(ProjectPaths, directory=directory)
    app.add_middleware(RawPaths)
    # A sample's own route would take `/similar` for a part of its id, so `review` comes first.
    for group in (stream, predict, review, samples, cameras, versions, admin, status, console):
        app.include_router(group.router)
    app.include_router(projects.routes(directory))
    return app
