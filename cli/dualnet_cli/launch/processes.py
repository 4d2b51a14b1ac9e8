"""Child processes that do not outlive their parent."""

import contextlib
import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 120


@contextlib.contextmanager
def child(
    command: Sequence[str], if_orphaned: int = signal.SIGTERM, **options: Any
) -> Iterator["subprocess.Popen[str]"]:
    """In a group of its own, it misses Ctrl-C, so that its parent can stop things in order.

    It gets the signal `if_orphaned` when the thread that started it ends.
    """
    if sys.platform == "linux":
        options["preexec_fn"] = partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, if_orphaned)
    process = subprocess.Popen(command, text=True, process_group=0, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
