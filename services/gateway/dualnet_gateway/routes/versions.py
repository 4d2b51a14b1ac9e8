"""Choosing what is served and what learns, and taking copies."""

import itertools
from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from dualnet.files import backup
from dualnet.schemas import SlowStatus, Versions
from dualnet_gateway.http import openapi
from dualnet_gateway.http.paths import InPath
from dualnet_gateway.service.service import Service


def routes(service: Service) -> APIRouter:
    router, learners, store = APIRouter(tags=["Steer"]), service.learners, service.store

    @router.get("/versions")
    async def list_versions() -> Versions:
        """Each promotion, with its time and scores."""
        return await learners.versions()

    @router.post("/versions/{version}/pin")
    async def pin(version: InPath) -> Versions:
        """Fix the predictions, while learning goes on. `current` names the current version."""
        return await learners.versions("pin", version, await service.last_event())

    @router.delete("/versions/pin")
    async def release() -> Versions:
        """Predict with the current version again."""
        return await learners.versions("pin", None, await service.last_event())

    @router.post("/versions/{version}/rollback")
    async def roll_back(version: InPath) -> Versions:
        """Go back to a version's weights, with today's labels."""
        return await learners.versions("roll_back", version)

    @router.post("/reset")
    async def reset() -> Versions:
        """Drop all trained weights and versions, and learn again from the stored samples."""
        return await learners.versions("reset")

    @router.post("/slow/pause")
    async def pause() -> SlowStatus:
        """Stop the slow learner after its step. It stays paused across restarts."""
        await run_in_threadpool(store.pause_slow_learner, True)
        await learners.await_pause()
        return (await run_in_threadpool(store.status)).slow

    @router.post("/slow/resume")
    def resume() -> SlowStatus:
        """Let the slow learner go on."""
        store.pause_slow_learner(False)
        return store.status().slow

    @router.post("/backup", response_class=StreamingResponse, responses=openapi.ZIP)
    async def back_up() -> Response:
        """Download the samples, the model and its settings, for `dualnet restore`."""
        checkpoints = await learners.checkpoint("fast", "slow")
        return await _download(backup.write(service.settings, service.durable, checkpoints))

    @router.get("/model", response_class=StreamingResponse, responses=openapi.ZIP)
    async def download_model() -> Response:
        """Download the model alone, for `dualnet export model`."""
        checkpoints = await learners.checkpoint("fast")
        return await _download(backup.write_model(service.settings, checkpoints))

    return router


async def _download(chunks: Iterator[bytes]) -> Response:
    first = await run_in_threadpool(next, chunks)  # Until now, a failure can be reported.
    return StreamingResponse(itertools.chain([first], chunks), media_type="application/zip")
