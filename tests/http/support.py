"""The whole service in the tests' own process: real routes, Redis and learners, and no Ray."""

import asyncio
import contextlib
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import httpx

from dualnet import Client
from dualnet.engine import registry
from dualnet.files import model_folder
from dualnet.runtime import ports, starvation
from dualnet.settings import PREFIX, Settings
from dualnet_cli.launch import stores
from dualnet_cli.launch.redis_servers import redis_servers
from dualnet_fast.actor import FastLearnerActor
from dualnet_gateway.server import Server
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.replicas import ReplicaHandle
from dualnet_predictor.actor import PredictorActor
from dualnet_slow.actor import SlowLearnerActor
from tests.service.support import VARIABLES
from tests.support import eventually


class Service(NamedTuple):
    url: str
    settings: Settings


@contextlib.contextmanager
def service_here(folder: Path, ready=True, **changes):
    """Settings may be named as they are, or as their variables are."""
    given = (VARIABLES | changes).items()
    values = {name.removeprefix(PREFIX).lower(): value for name, value in given}
    with contextlib.ExitStack() as stack:
        # A job that fails would end this process without a word. This way, it fails the test.
        stack.enter_context(mock.patch.object(registry, "os", SimpleNamespace(_exit=_raise_again)))
        # Whether training is starved depends on what else this machine runs, and on no test.
        stack.enter_context(mock.patch.object(starvation, "STARVED_SHARE", 0))
        settings = model_folder.prepare(Settings.of(values | {"data_dir": folder}))
        settings = stack.enter_context(redis_servers(settings))
        stores.prepare(settings)
        slow, fast = (kind(settings.for_learners) for kind in (SlowLearnerActor, FastLearnerActor))
        actors = [PredictorActor(settings.for_learners) for _ in range(settings.predictors)]
        stack.callback(_stop, slow, fast, *actors)
        listener = stack.enter_context(ports.listen(ports.LOOPBACK, 0))
        stack.callback(
            Server(settings, Learners(slow, fast), listener, list(map(ReplicaHandle, actors))).stop
        )
        url = ports.url_of(*listener.getsockname())
        if ready:
            with httpx.Client() as http:
                eventually(lambda: http.get(f"{url}/readyz", timeout=60).is_success)
                eventually(lambda: not actors or _replicas_are_ready(http, url))
        yield Service(url, settings)


def _replicas_are_ready(http, url):
    replicas = http.get(f"{url}/status").json()["predictors"]
    return replicas and not any(each["trouble"] for each in replicas)


def _stop(*learners):
    with ThreadPoolExecutor() as pool:  # A browser may be running a loop on this thread.
        list(pool.map(asyncio.run, [each.stop() for each in learners]))


def _raise_again(status):
    raise


@contextlib.contextmanager
def client_here(folder, **changes):
    with service_here(folder, **changes) as service, Client(service.url) as client:
        yield client


def commands_in(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    return re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_guide(page, service, folder, examples=()):
    """Run a page's shell commands, with real values for its examples, and give what they print."""
    script = "".join(commands_in(page))
    for example, value in [*examples, ("http://127.0.0.1:8000", service.url)]:
        script = script.replace(example, value)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"DUALNET_URL": service.url, "PATH": path}
    run = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


class Gate:
    """Holds up the calls of a function, or only those whose arguments `when` picks."""

    def __init__(self, owner, name, when=lambda *arguments: True):
        self.calls, self._open = [], threading.Event()
        self._owner, self._name, self._function = owner, name, getattr(owner, name)
        self._when = when

    def __enter__(self):
        def held(*arguments, **options):
            if self._when(*arguments):
                self.calls.append(arguments)
                self._open.wait()
            return self._function(*arguments, **options)

        setattr(self._owner, self._name, held)
        return self

    def open(self):
        self._open.set()

    def __exit__(self, *exception):
        self.open()
        setattr(self._owner, self._name, self._function)
