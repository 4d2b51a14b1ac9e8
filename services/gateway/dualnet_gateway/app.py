"""Puts the routes and their guards together."""

from importlib.metadata import version

from fastapi import FastAPI

from dualnet.settings import Settings
from dualnet_gateway import openapi
from dualnet_gateway.access import Access
from dualnet_gateway.intake import Intake
from dualnet_gateway.learners import Learners
from dualnet_gateway.metrics import Timing
from dualnet_gateway.parts import Parts
from dualnet_gateway.paths import RawPaths
from dualnet_gateway.problems import handle_errors
from dualnet_gateway.routes import console, curating, steering, teaching, watching


def create_app(settings: Settings, learners: Learners) -> FastAPI:
    parts = Parts(settings, learners)
    app = FastAPI(
        title="dualnet",
        summary="An image classifier that never stops learning.",
        version=version("dualnet"),
        responses=openapi.PROBLEMS,
        redoc_url=None,
    )
    handle_errors(app)
    app.add_middleware(Intake, limit=settings.max_request_bytes)
    app.add_middleware(Access, settings=settings)
    app.add_middleware(Timing, metrics=parts.metrics)
    app.add_middleware(RawPaths)
    for group in (teaching, curating, steering, watching):
        app.include_router(group.routes(parts))
    app.include_router(console.routes())
    return app
