"""Ways to run and inspect a real service."""

import base64
import os
import subprocess
import sys

import psutil

from tests.support import TINY, picture

VARIABLES = {
    f"DUALNET_{name.upper()}": str(value)
    for name, value in (TINY | {"exchange_seconds": 0.2, "slow_cpu_share": 0.1}).items()
}


def dualnet(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "dualnet_cli", *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=600,
    )


def family(process):
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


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


def b64(data):
    return base64.b64encode(data).decode()
