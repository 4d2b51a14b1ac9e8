"""Puts the routes and their guards together."""

from collections.abc import Sequence

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from dualnet.settings import Settings
from dualnet.version import __version__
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
    docs,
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
    app = openapi.DescribedApi(
        title="dualnet",
        summary="An image classifier that never stops learning.",
        version=__version__,
        responses=openapi.PROBLEMS,
        servers=[{"url": "."}],
        root_path_in_servers=False,
        docs_url=None,
        redoc_url=None,
    )
    handle_errors(app)
    app.add_middleware(BodyLimits, limit=settings.max_request_bytes)
    app.add_middleware(Compression)
    app.add_middleware(Access, settings=settings)
    app.add_middleware(Timing, directory=directory)
    app.add_middleware(ProjectPaths, directory=directory)
    app.add_middleware(RawPaths)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Retry-After"],
        )
    # A sample's own route would take `/similar` for a part of its id, so `review` comes first.
    for group in (stream, predict, review, samples, cameras, versions, admin, status, console):
        app.include_router(group.router)
    app.include_router(docs.router)
    app.include_router(projects.routes(directory))
    return app
