"""The actors' logs, in which each line names the project that it is about."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

PACKAGES = "dualnet", "dualnet_fast", "dualnet_gateway", "dualnet_predictor", "dualnet_slow"

log_project = ContextVar("log_project", default="")
"""A request or a worker's build sets this to the project's name, and their threads inherit it."""


def start_logging() -> None:
    """Log to standard error, which is the log that Ray's dashboard opens."""
    handler = logging.StreamHandler()
    handler.addFilter(_with_project)
    logging.basicConfig(
        format="%(asctime)s %(prefix)s%(message)s", datefmt="%X", handlers=[handler]
    )
    for package in PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


def project_thread(name: str, prepare: Callable[[], object]) -> ThreadPoolExecutor:
    """An executor of one thread, whose lines name the caller's project."""
    project = log_project.get()
    return ThreadPoolExecutor(1, name, lambda: (log_project.set(project), prepare()))


def _with_project(record: logging.LogRecord) -> bool:
    record.prefix = f"{project}: " if (project := log_project.get()) else ""
    return True
