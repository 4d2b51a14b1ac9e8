"""Serves the routes on a thread of its own."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Sequence

import uvicorn

from dualnet.settings import Settings
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.replicas import ReplicaHandle

DRAIN_SECONDS = 10


def _is_not_cut_off(record: logging.LogRecord) -> bool:
    """uvicorn says in one line that a stop has cut requests off, and then adds their tracebacks."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


class Server:
    """If the thread fails, it takes the process down, so that Ray restarts it."""

    def __init__(
        self,
        settings: Settings,
        learners: Learners,
        listener: socket.socket,
        replicas: Sequence[ReplicaHandle] = (),
    ) -> None:
        from dualnet_gateway.app import create_app  # The launcher imports this module too.

        app = create_app(settings, learners, replicas)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS)
        logging.getLogger("uvicorn.error").addFilter(_is_not_cut_off)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, args=[listener], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Requests that have begun may finish."""
        self._uvicorn.should_exit = True
        self._thread.join()

    def _serve(self, listener: socket.socket) -> None:
        try:
            self._uvicorn.run([listener])
        finally:
            if not self._uvicorn.should_exit:
                os._exit(1)
