"""Prepares an actor's process for torch."""

import functools
import gc
import sys

from dualnet import telemetry
from dualnet.runtime.logs import start_logging
from dualnet.settings import LearnerSettings

SWITCH_SECONDS = 0.0002


def prepare_process(settings: LearnerSettings) -> None:
    """Call this before torch is imported. The launcher imports the actors, and does without it."""
    start_logging()
    telemetry.opt_out()  # A cluster's workers do not inherit the launcher's variables.
    # A pass takes the interpreter's lock hundreds of times, and would wait 5 ms for each.
    sys.setswitchinterval(SWITCH_SECONDS)
    if not settings.compile:  # torch would import it anyway, at over 100 MB.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


@functools.cache
def freeze_imports() -> None:
    """Call this between the imports and the first model.

    Each full collection would go through torch's half a million objects, while no thread runs.
    """
    gc.collect()
    gc.freeze()
