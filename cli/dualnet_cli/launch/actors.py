"""Starts, watches and stops the actors. Import this only once Ray is running."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NoReturn

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dualnet.errors import SetupError, UnavailableError
from dualnet.runtime import ports
from dualnet.settings import Settings
from dualnet_cli.launch.placement import Node, Place
from dualnet_fast.actor import FastLearnerActor
from dualnet_gateway.actor import GatewayActor
from dualnet_gateway.remote import Remote
from dualnet_gateway.server import DRAIN_SECONDS
from dualnet_gateway.service.learners import FAST, SLOW, Learners
from dualnet_gateway.service.replicas import predictor_name
from dualnet_predictor.actor import PredictorActor
from dualnet_slow.actor import SlowLearnerActor

START_SECONDS = 600
STOP_SECONDS = 90
LOST_SECONDS = 120
WATCH_SECONDS = 5
POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


@contextlib.contextmanager
def learners(settings: Settings, slow: Place, fast: Place) -> Iterator[None]:
    """Yield when both are ready, and have them checkpoint at the end."""
    both = (
        _learner(SlowLearnerActor, SLOW, slow).remote(settings.for_learners),
        _learner(FastLearnerActor, FAST, fast).remote(settings.for_learners),
    )
    _wait_until_ready("The learners", Learners(Remote(both[0]), Remote(both[1])).check)
    try:
        yield
    finally:
        try:
            ray.get([each.stop.remote() for each in both], timeout=STOP_SECONDS)
        except RayError as error:
            log.warning("A learner stopped without a last checkpoint. No sample is lost. %s", error)


@contextlib.contextmanager
def predictors(settings: Settings, places: Sequence[Place]) -> Iterator[None]:
    """Yield when each has the served model. They keep nothing, so they end with their handles."""
    actors, nodes = [], [each.node for each in places]
    for number, (node, gpus) in enumerate(places):
        there = NodeAffinitySchedulingStrategy(node.id, soft=True)
        kind = _restarting(
            PredictorActor,
            predictor_name(number),
            num_cpus=0,
            num_gpus=gpus,
            scheduling_strategy=there,
        )
        actors.append(
            kind.remote(settings.for_learners, nodes.count(node), "auto" if gpus else "cpu")
        )
    for actor in actors:
        _wait_until_ready("A replica", Remote(actor).status)
    yield


@contextlib.contextmanager
def gateways(
    settings: Settings, places: Sequence[tuple[Node, int]], replicas: Sequence[Node]
) -> Iterator[list[Any]]:
    """Yield them when they listen, and let them finish their requests at the end."""
    actors = []
    for number, (node, port) in enumerate(places):
        name = f"gateway-{number + 1}" if number else "gateway"
        # Clients know it by its address, so it waits for a lost node to come back there.
        kind = _restarting(GatewayActor, name, num_cpus=0, resources={f"node:{node.address}": 0.01})
        near = {at for at, its in enumerate(replicas) if its.id == node.id}
        actors.append(kind.remote(settings.model_copy(update={"port": port}), number, near))
    for actor, (node, port) in zip(actors, places, strict=True):
        try:
            ray.get(actor.check.remote(), timeout=START_SECONDS)
        except RayError as error:
            if node == places[0][0]:
                ports.free_port(settings.host, port)  # The likeliest cause, in plain words.
            raise SetupError(f"The gateway on {node.address} did not start. {error}") from error
    try:
        yield actors
    finally:
        stops = [actor.stop.remote() for actor in actors]
        with contextlib.suppress(RayError):
            ray.wait(stops, num_returns=len(stops), timeout=2 * DRAIN_SECONDS)


def watch(gateway: Any) -> NoReturn:
    """Nothing here can restart Ray itself, so without it, fail and leave that to a supervisor."""
    last_heard = time.monotonic()
    while time.monotonic() < last_heard + LOST_SECONDS:
        time.sleep(WATCH_SECONDS)
        with contextlib.suppress(RayError):
            ray.get(gateway.check.remote(), timeout=WATCH_SECONDS)
            last_heard = time.monotonic()
    raise SetupError("Ray no longer runs the gateway. Start dualnet again.")


def _learner(actor: type, name: str, place: Place) -> Any:
    """If its node is lost, it starts again on any that has room."""
    there = NodeAffinitySchedulingStrategy(place.node.id, soft=True)
    return _restarting(actor, name, num_cpus=1, num_gpus=place.gpus, scheduling_strategy=there)


def _restarting(actor: type, name: str, **needs: Any) -> Any:
    return ray.remote(actor).options(name=name, max_restarts=-1, **needs)


def _wait_until_ready(who: str, check: Callable[[], Awaitable[object]]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            asyncio.run(asyncio.wait_for(check(), START_SECONDS))
            return
        except (ConnectionError, TimeoutError, UnavailableError) as error:
            if time.monotonic() > deadline:
                raise SetupError(f"{who} did not start. {error}") from error
        time.sleep(POLL_SECONDS)
