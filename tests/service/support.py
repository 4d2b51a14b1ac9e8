"""Ways to run and inspect a real service."""

import base64
import contextlib
import ipaddress
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support import TINY, picture

VARIABLES = {
    f"DUALNET_{name.upper()}": str(value)
    for name, value in (TINY | {"exchange_seconds": 0.2, "slow_cpu_share": 0.1}).items()
}
WITH_DASHBOARD = VARIABLES.copy()
VARIABLES["DUALNET_DASHBOARD"] = "false"  # It is half of the work of a start.
PROMOTES = VARIABLES | {
    "DUALNET_FAST_BACKBONE_RATE": "3e-3",
    "DUALNET_FAST_RATE": "3e-3",
    "DUALNET_FLIP": "0",
    "DUALNET_CROP_MIN": "0.9",
    "DUALNET_PROMOTION_SHARE": "1",
    "DUALNET_AVERAGE_DECAY": "0.8",
}
"""With these, training on digits soon beats the untrained network."""


def dualnet(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "dualnet_cli", *map(str, arguments)],
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed.")


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def off_loopback(process, least=10):
    ends = []
    for member in family(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            for connection in member.net_connections("inet"):
                ends += filter(None, [connection.laddr, connection.raddr])
    assert len(ends) >= least
    return [
        end for end in ends if not ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback
    ]


def survivors(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


def names(client, *colours, task=None):
    """What the service calls an unseen picture of each colour."""
    predictions = client.predict([picture(colour, seed=10**6) for colour in colours], task=task)
    return tuple(prediction.label for prediction in predictions)


@contextlib.contextmanager
def predicting(url):
    """Asks five times a second, with no retry. Every answer must name a class."""
    answers, stopping = [], threading.Event()

    def ask():
        with httpx.Client(timeout=120) as http:
            while not stopping.wait(0.2):
                answers.append(http.post(f"{url}/predict", content=picture("red")))

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            yield answers
        finally:
            stopping.set()
        asking.result()
    assert [each.text for each in answers if not each.json().get("label")] == []


def empty(client):
    for label in client.classes():
        client.delete_class(label)
    for sample in list(client.samples()):
        client.delete(sample.id)
    client.wait()


def stop(service, number=signal.SIGTERM, kill=os.kill):
    processes = family(service.process)
    assert len(processes) > 5
    kill(service.process.pid, number)
    assert service.process.wait(120) == 0, service.log
    assert survivors(processes) == []
    assert "Traceback" not in service.log
    assert "without a last checkpoint" not in service.log


def b64(data):
    return base64.b64encode(data).decode()
