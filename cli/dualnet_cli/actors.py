"""Starts, watches and stops the three actors. Import this only once Ray is running."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError

from dualnet import ports
from dualnet.errors import SetupError, UnavailableError
from dualnet.settings import Settings
from dualnet_cli.ray_cluster import gpus_for_each
from dualnet_fast.actor import FastLearnerActor
from dualnet_gateway.actor import GatewayActor
from dualnet_gateway.learners import FAST, SLOW, Learners
from dualnet_slow.actor import SlowLearnerActor

START_SECONDS = 600
STOP_SECONDS = 90
LOST_SECONDS = 120
WATCH_SECONDS = 5
POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


def count_gpus() -> float:
    return float(ray.cluster_resources().get("GPU", 0))


@contextlib.contextmanager
def learners(settings: Settings) -> Iterator[None]:
    """Yield when both are ready, and have them checkpoint at the end."""
    needs = {"num_cpus": 1, "num_gpus": gpus_for_each(count_gpus())}
    both = Learners(
        _restarting(SlowLearnerActor, SLOW, **needs).remote(settings),
        _restarting(FastLearnerActor, FAST, **needs).remote(settings),
    )
    _wait_until_ready(both)
    try:
        yield
    finally:
        try:
            ray.get([both.slow.stop.remote(), both.fast.stop.remote()], timeout=STOP_SECONDS)
        except RayError as error:
            log.warning("A learner stopped without a last checkpoint. No sample is lost. %s", error)


@contextlib.contextmanager
def gateway(settings: Settings) -> Iterator[Any]:
    """Yield it when it listens, and let it finish its requests at the end."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    kind = _restarting(GatewayActor, "gateway", num_cpus=0, label_selector=here)
    actor = kind.remote(settings)
    try:
        ray.get(actor.check.remote(), timeout=START_SECONDS)
    except RayError as error:
        ports.free_port(settings.host, settings.port)  # The likeliest cause, in plain words.
        raise SetupError(f"The gateway did not start. {error}") from error
    try:
        yield actor
    finally:
        with contextlib.suppress(RayError):
            ray.get(actor.stop.remote(), timeout=STOP_SECONDS)


def watch(gateway: Any) -> NoReturn:
    """Nothing here can restart Ray itself, so without it, fail and leave that to a supervisor."""
    last_heard = time.monotonic()
    while time.monotonic() < last_heard + LOST_SECONDS:
        time.sleep(WATCH_SECONDS)
        with contextlib.suppress(RayError):
            ray.get(gateway.check.remote(), timeout=WATCH_SECONDS)
            last_heard = time.monotonic()
    raise SetupError("Ray no longer runs the gateway. Start dualnet again.")


def _restarting(actor: type, name: str, **needs: Any) -> Any:
    return ray.remote(actor).options(name=name, max_restarts=-1, **needs)


def _wait_until_ready(both: Learners) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return asyncio.run(both.check())
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise SetupError(f"The learners did not start. {error}") from error
        time.sleep(POLL_SECONDS)
