"""The gateway's Ray actor, so that Ray restarts it as it does the learners."""

import sys
from collections.abc import Container

import ray

from dualnet.runtime import ports
from dualnet.runtime.logs import start_logging
from dualnet.settings import Settings
from dualnet_gateway.lock import gateway_lock
from dualnet_gateway.remote import Remote
from dualnet_gateway.server import Server
from dualnet_gateway.service.learners import FAST, SLOW, Learners
from dualnet_gateway.service.replicas import ReplicaHandle, predictor_name

SWITCH_SECONDS = 0.001
"""A small request takes the interpreter's lock many times, from threads that decode large ones."""


class GatewayActor:
    def __init__(self, settings: Settings, number: int = 0, near: Container[int] = ()) -> None:
        """`near` are the numbers of the replicas on its node."""
        self._title = f"Gateway on port {settings.port}"
        start_logging()
        sys.setswitchinterval(SWITCH_SECONDS)
        learners = Learners(Remote(ray.get_actor(SLOW)), Remote(ray.get_actor(FAST)))
        replicas = [
            ReplicaHandle(Remote(ray.get_actor(predictor_name(each))), each in near)
            for each in range(settings.predictors)
        ]
        self._lock = gateway_lock(settings, number).acquire()
        listener = ports.listen(settings.host, settings.port)
        self._server = Server(settings, learners, listener, replicas)

    def __repr__(self) -> str:
        return self._title

    def check(self) -> None:
        """It answers once the gateway listens."""

    def stop(self) -> None:
        self._server.stop()
