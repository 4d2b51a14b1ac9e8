"""The actors' logs, in which each line names the project that it is about."""

import logging
from contextvars import ContextVar

PACKAGES = "dualnet", "dualnet_fast", "dualnet_gateway", "dualnet_predictor", "dualnet_slow"

log_project = ContextVar("log_project", default="")
"""A request or a project's loading sets this to the project's name, and their jobs inherit it."""


def start_logging() -> None:
    """Log to standard error, which is the log that Ray's dashboard opens."""
    handler = logging.StreamHandler()
    handler.addFilter(_with_project)
    logging.basicConfig(
        format="%(asctime)s %(prefix)s%(message)s", datefmt="%X", handlers=[handler]
    )
    for package in PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


def _with_project(record: logging.LogRecord) -> bool:
    record.prefix = f"{project}: " if (project := log_project.get()) else ""
    return True
