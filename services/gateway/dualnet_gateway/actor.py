"""The gateway's Ray actor, so that Ray restarts it as it does the learners."""

import os
import threading

import ray
import uvicorn

from dualnet.runtime import ports
from dualnet.runtime.runner import start_logging
from dualnet.settings import Settings
from dualnet_gateway.service.learners import FAST, SLOW, Learners

DRAIN_SECONDS = 10


class GatewayActor:
    def __init__(self, settings: Settings, number: int = 0) -> None:
        from dualnet_gateway.app import create_app  # The launcher imports this module too.

        start_logging()
        app = create_app(settings, Learners(ray.get_actor(SLOW), ray.get_actor(FAST)))
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS)
        self._server = uvicorn.Server(config)
        self._lock = ports.gateway_lock(settings.data_dir, number).acquire()
        self._listener = ports.listen(settings.host, settings.port)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """It answers once the gateway listens."""

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()

    def _serve(self) -> None:
        try:
            self._server.run([self._listener])
        finally:
            if not self._server.should_exit:
                os._exit(1)
