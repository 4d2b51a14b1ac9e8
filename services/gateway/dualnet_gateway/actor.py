"""The gateway's Ray actor, so that Ray restarts it as it does the learners."""

import sys

import ray

from dualnet.runtime import ports
from dualnet.runtime.runner import start_logging
from dualnet.settings import Settings
from dualnet_gateway.remote import Remote
from dualnet_gateway.server import Server
from dualnet_gateway.service.learners import FAST, SLOW, Learners

SWITCH_SECONDS = 0.001
"""A small request takes the interpreter's lock many times, from threads that decode large ones."""


class GatewayActor:
    def __init__(self, settings: Settings, number: int = 0) -> None:
        start_logging()
        sys.setswitchinterval(SWITCH_SECONDS)
        learners = Learners(*(Remote(ray.get_actor(name)) for name in (SLOW, FAST)))
        self._lock = ports.gateway_lock(settings.data_dir, number).acquire()
        self._server = Server(settings, learners, ports.listen(settings.host, settings.port))

    def check(self) -> None:
        """It answers once the gateway listens."""

    def stop(self) -> None:
        self._server.stop()
