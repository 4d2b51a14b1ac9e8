"""A service to do harm to, and a client that keeps a ledger of what it acknowledged."""

import contextlib
import json
import os
import random
import sys
import threading
from functools import partial
from pathlib import Path

import httpx
import psutil

from dualnet import Client, Sample
from dualnet.files.originals import Originals
from dualnet.runtime.ports import free_port
from dualnet_cli.launch.processes import child
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import family, predicting
from tests.support import COLOURS, eventually, picture

PATIENCE = 300
POLL_SECONDS = 0.25
"""Asking more often would take the cores that a recovery needs."""


def is_running(replica):
    """The status may be a second old."""
    return not replica.trouble and psutil.pid_exists(replica.pid)


class Victim:
    """It keeps its address and its folder when it is started again."""

    def __init__(self, folder, data, volatile, variables):
        self.data, self.volatile, self.originals = data, volatile, Originals(data / "originals")
        self._folder, self._port, self._variables = folder, free_port(), variables
        self._running, self.earlier_logs = contextlib.ExitStack(), ""
        self.predictions = 0
        self._http = httpx.Client(timeout=60, limits=httpx.Limits(max_keepalive_connections=0))
        self.start()
        self.client = Client(self.service.url, patience=PATIENCE)

    def start(self):
        flags = [f"--data-dir={self.data}"]
        starting = service_in(self._folder, flags, self._port, **self._variables)
        self.service = self._running.enter_context(starting)

    def starting(self):
        """The launcher, before it is ready."""
        command = [sys.executable, "-m", "dualnet_cli", "up", f"--data-dir={self.data}", "--port=0"]
        return child(command, env=os.environ | self._variables)

    def stop(self):
        self._running.close()
        self.earlier_logs += self.service.log

    def redis(self, name):
        def is_it(process):
            with contextlib.suppress(psutil.Error):
                return Path(process.cwd()).name == name

        return eventually(lambda: next(filter(is_it, family(psutil.Process())), None))

    def learner(self, name):
        return psutil.Process(getattr(self.client.status(), name).pid)

    def checkpoints(self, name):
        return sorted((self.data / "model" / name).glob("0*[0-9]"))

    def checkpointed(self, name):
        return json.loads((self.checkpoints(name)[-1] / "manifest.json").read_bytes())["state"]

    def post(self, path):
        return self._http.post(self.service.url + path, content=picture("grey"))

    @contextlib.contextmanager
    def predicting(self):
        with predicting(self.service.url) as answers:
            yield
        self.predictions += len(answers)

    def wait_until_well(self):
        """Both learners work, each hears from the other, and the replicas answer."""

        def is_ready():
            with contextlib.suppress(httpx.TransportError):
                return self._http.get(f"{self.service.url}/readyz").is_success

        def heard():
            status = self.client.status()
            return status.fast.slow_snapshot, status.slow.fast_snapshot

        wait_for = partial(eventually, pause=POLL_SECONDS)
        wait_for(is_ready)
        before = heard()
        wait_for(lambda: all(now != then for now, then in zip(heard(), before, strict=True)))
        wait_for(lambda: all(map(is_running, self.client.status().predictors)))


class Teacher:
    """Streams numbered samples until it is stopped. Some come unlabelled, and some mislabelled."""

    MOST = 15_000

    def __init__(self, url, seed, pause):
        self.acknowledged = {}
        self.stopping = threading.Event()
        self._url, self._chance, self._pause = url, random.Random(seed), pause

    def run(self):
        chance, colours, to_correct = self._chance, list(COLOURS), []
        with Client(self._url, patience=PATIENCE) as client:
            client.status()
            for first in range(0, self.MOST, 3):
                batch, to_correct = to_correct, []
                for number in range(first, first + 3):
                    colour = colours[number % len(colours)]
                    true = Sample(picture(colour, number + 1), colour, f"sample {number}")
                    label = chance.choice([colour] * 7 + [None, None, "mistake"])
                    batch.append(true._replace(label=label))
                    if label != colour and chance.random() < 0.5:
                        to_correct.append(true)
                assert all(each.status != "rejected" for each in client.learn(batch).results)
                self.acknowledged |= {sample.id: sample for sample in batch}
                if self.stopping.wait(self._pause):
                    return
