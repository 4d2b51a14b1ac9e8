"""The same model as one would serve it without dualnet: behind FastAPI, or behind Ray Serve."""

import enum
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import uvicorn
from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from PIL import Image
from torch import nn

from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime import ports
from dualnet.runtime.cpu import count_cores
from dualnet.runtime.hardware import Hardware
from dualnet_bench.speed.engines import ExportedModel

CLASSES = 4
CLIENTS = 16


class Rival(enum.StrEnum):
    fastapi = "FastAPI"
    ray_serve = "Ray Serve"


class Model:
    """It has all the cores and the service's precision, with its weights cast once."""

    def __init__(self, recipe: Recipe) -> None:
        torch.set_num_threads(count_cores())
        found = Hardware.detect(recipe.precision)
        self._network = DualNet(load_backbone(recipe), recipe, Hardware(found.device, found.bf16))
        for layer in self._network.eval().modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                layer.to(found.dtype)
        self._head = torch.randn(self._network.feature_width, CLASSES, device=found.device)
        self._size = recipe.image_size, recipe.image_size

    def predict(self, files: Sequence[bytes]) -> list[dict[str, int]]:
        images = [Image.open(io.BytesIO(each)).convert("RGB").resize(self._size) for each in files]
        features = self._network.embed(torch.from_numpy(np.stack(list(map(np.asarray, images)))))
        return [{"label": best} for best in (features @ self._head).argmax(dim=1).tolist()]


def run_fastapi(recipe: Recipe, port: int) -> None:
    serve_plainly(Model(recipe), port)


def serve_plainly(model: Model | ExportedModel, port: int) -> None:
    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Request) -> dict[str, int]:
        return (await run_in_threadpool(model.predict, [await request.body()]))[0]

    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    server.run([ports.listen(ports.LOOPBACK, port)])


def run_ray_serve(recipe: Recipe, port: int) -> None:
    """Ray must be running."""
    from ray import serve

    quiet: Any = {"log_level": "WARNING", "enable_access_log": False}

    @serve.deployment(max_ongoing_requests=2 * CLIENTS, logging_config=quiet)
    class Batching:
        def __init__(self) -> None:
            _keep_replica_on_loopback()
            self._model = Model(recipe)

        @serve.batch(max_batch_size=CLIENTS)
        async def predict(self, files: list[bytes]) -> list[dict[str, int]]:
            return await run_in_threadpool(self._model.predict, files)

        async def __call__(self, request: Request) -> dict[str, int]:
            return await self.predict(await request.body())

    serve.start(http_options={"host": ports.LOOPBACK, "port": port}, logging_config=quiet)
    serve.run(Batching.bind(), blocking=True)  # type: ignore[attr-defined]


def _keep_replica_on_loopback() -> None:
    """It is about to open a gRPC port on every interface, and Serve has no setting for that."""
    from ray.serve._private import replica

    def bind(server: Any, address: str) -> Any:
        return server.add_insecure_port(f"{ports.LOOPBACK}:0")

    replica.add_port_to_grpc_server = bind  # type: ignore[attr-defined]
