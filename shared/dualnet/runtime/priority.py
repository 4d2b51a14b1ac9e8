"""Lets a thread give way to others. On Linux, it holds for the threads that it starts too."""

import contextlib
import enum
import os
import sys
import threading

LOWEST = 19
BULK = 10
"""A thread this nice gets a ninth of an ordinary one's share of a core."""


class Role(enum.Enum):
    """It decides where a thread's forward passes run."""

    TEAM = "team"
    WORKER = "worker"
    IDLE = "idle"
    OTHER = "other"


class _ThisThread(threading.local):
    role = Role.OTHER
    cores = 1
    rested_at = 0.0


this_thread = _ThisThread()


def give_way() -> None:
    """For a large job that somebody waits for: small ones pass it, and it is never starved."""
    if sys.platform == "linux":  # Elsewhere, the whole process would.
        usual = os.getpriority(os.PRIO_PROCESS, os.getpid())
        os.setpriority(os.PRIO_PROCESS, 0, max(usual + BULK, os.nice(0)))


def take_idle_time_only() -> None:
    this_thread.role = Role.IDLE
    if sys.platform == "linux":
        os.nice(LOWEST)
        # A core with a nice thread still counts as busy, so a pass's threads would share another.
        with contextlib.suppress(OSError):  # Some sandboxes have no such policy.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
