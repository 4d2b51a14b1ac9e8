"""Runs one of the servers that `dualnet bench speed` compares with, in a process of its own."""

import contextlib
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import httpx

from dualnet.errors import SetupError
from dualnet.recipe import Recipe
from dualnet.runtime.ports import LOOPBACK, free_port, url_of
from dualnet.settings import Settings
from dualnet_bench.speed import rivals
from dualnet_bench.speed.engines import Engine, ExportedModel
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rivals import Rival
from dualnet_cli.launch.processes import child
from dualnet_cli.launch.ray_cluster import ray_cluster

POLL_SECONDS = 0.5


def started(rival: Rival, recipe: Recipe) -> AbstractContextManager[str]:
    return _running(rival, recipe.model_dump_json())


def with_export(file: Path, engine: Engine, is_alone: bool) -> AbstractContextManager[str]:
    return _running(engine, str(file), *["alone"] * is_alone)


@contextlib.contextmanager
def _running(rival: Rival | Engine, *details: str) -> Iterator[str]:
    port, [image] = free_port(), Photos().files(1)
    url, arguments = url_of(LOOPBACK, port), [rival, str(port), *details]
    with (
        tempfile.TemporaryFile("w+") as log,
        child([sys.executable, "-m", __name__, *arguments], stdout=log, stderr=log) as process,
    ):
        while not _predicts(url, image):
            if process.poll() is not None:
                log.seek(0)
                raise SetupError(f"{rival} did not start. {log.read()[-500:]}")
            time.sleep(POLL_SECONDS)
        yield url


def _predicts(url: str, image: bytes) -> bool:
    try:
        return httpx.post(f"{url}/predict", content=image, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _serve(rival: Rival, port: int, recipe: Recipe) -> None:
    if rival is Rival.fastapi:
        rivals.run_fastapi(recipe, port)
        return
    os.environ.setdefault("GLIBC_TUNABLES", "")  # Ours trade speed for memory.
    with (
        tempfile.TemporaryDirectory(prefix="dualnet-") as folder,
        ray_cluster(Settings(data_dir=Path(folder), dashboard=False)),
        contextlib.suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        rivals.run_ray_serve(recipe, port)


if __name__ == "__main__":
    name, port, detail, *flags = sys.argv[1:]
    if name in list(Engine):
        rivals.serve_plainly(ExportedModel(Engine(name), Path(detail), bool(flags)), int(port))
    else:
        _serve(Rival(name), int(port), Recipe.model_validate_json(detail))
