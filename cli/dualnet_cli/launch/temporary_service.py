"""Runs `dualnet up` behind another command, on free ports."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from dualnet.errors import SetupError
from dualnet.recipe import Recipe
from dualnet.runtime.ports import LOOPBACK, free_port, url_of
from dualnet.settings import PREFIX
from dualnet_cli.launch.processes import child
from dualnet_cli.launch.up import READY

POLL_SECONDS = 0.1
PASSED_ON = {*Recipe.model_fields, "compile", "fill_gpu"}


class Service(NamedTuple):
    url: str
    process: "subprocess.Popen[str]"
    folder: Path

    @property
    def log(self) -> str:
        return (self.folder / "service.log").read_text()


@contextlib.contextmanager
def service_in(
    folder: Path, flags: Sequence[str] = (), port: int = 0, **variables: str
) -> Iterator[Service]:
    """Only the caller's settings for the model are passed on, so no real service is touched."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(PREFIX) or name.removeprefix(PREFIX).lower() in PASSED_ON
    }
    port = port or free_port()
    command = [sys.executable, "-m", "dualnet_cli", "up", f"--data-dir={folder}"]
    command += [f"--port={port}", "--dashboard-port=0", *flags]
    with (
        (folder / "service.log").open("w") as log,
        child(command, env=environment | variables, stdout=log, stderr=log) as process,
    ):
        service = Service(url_of(LOOPBACK, port), process, folder)
        while READY not in service.log:
            if process.poll() is not None:
                reason = service.log.strip().rpartition("\n")[2]
                raise SetupError(reason.removeprefix("Error: "))
            time.sleep(POLL_SECONDS)
        yield service


@contextlib.contextmanager
def throwaway_service(**variables: Any) -> Iterator[Service]:
    with (
        tempfile.TemporaryDirectory(prefix="dualnet-") as folder,
        service_in(Path(folder), **variables) as up,
    ):
        yield up


class RestartableService:
    """It keeps its address and its folder when it is started again."""

    def __init__(self, folder: Path, **variables: Any) -> None:
        self._start = partial(service_in, folder, port=free_port(), **variables)
        self._running = contextlib.ExitStack()

    def start(self) -> None:
        service = self._running.enter_context(self._start())
        self.url, self.pid = service.url, service.process.pid

    def stop(self) -> None:
        self._running.close()
