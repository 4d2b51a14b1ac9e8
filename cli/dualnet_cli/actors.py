"""Starts and stops the two learners' actors. Import this only once Ray is running."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Any

import ray
from ray.exceptions import RayError

from dualnet.errors import SetupError, UnavailableError
from dualnet.settings import Settings
from dualnet_cli.ray_cluster import gpus_for_each
from dualnet_fast.actor import FastLearnerActor
from dualnet_gateway.learners import Learners
from dualnet_slow.actor import SlowLearnerActor

START_SECONDS = 600
STOP_SECONDS = 90
POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def count_gpus() -> float:
    return float(ray.cluster_resources().get("GPU", 0))


@contextlib.contextmanager
def learners(settings: Settings) -> Iterator[Learners]:
    """Yield the learners when both are ready, and have them checkpoint at the end."""
    gpus = gpus_for_each(count_gpus())

    def start(actor: type, name: str) -> Any:
        options = {"name": name, "num_cpus": 1, "num_gpus": gpus, "max_restarts": -1}
        return ray.remote(actor).options(**options).remote(settings)

    both = Learners(
        start(SlowLearnerActor, "slow-learner"), start(FastLearnerActor, "fast-learner")
    )
    _wait_until_ready(both)
    try:
        yield both
    finally:
        try:
            ray.get([both.slow.stop.remote(), both.fast.stop.remote()], timeout=STOP_SECONDS)
        except RayError as error:
            log.warning("A learner stopped without a last checkpoint. No sample is lost. %s", error)


def _wait_until_ready(both: Learners) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return asyncio.run(both.check())
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise SetupError(f"The learners did not start. {error}") from error
        time.sleep(POLL_SECONDS)
