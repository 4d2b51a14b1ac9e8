"""Gets the most out of the CPU: its cores, and memory that has been touched before."""

import ctypes
import functools
import platform
from collections.abc import Callable

import joblib
import torch
from torch import Tensor

from dualnet.runtime.priority import Role, this_thread

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
NEVER = -1
RELEASE_SECONDS = 10

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

Executor = Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]
"""Runs a pass that somebody is waiting for. `operator.call` runs it in place."""


@functools.cache
def count_cores() -> int:
    """The physical cores that this process may use, within any container's limit."""
    return int(joblib.cpu_count(only_physical_cores=True))


def use_cores(count: int) -> None:
    """For the calling thread, and for threads that never say."""
    if torch.get_num_threads() != count:  # A thread's first call takes the count that was set last.
        torch.set_num_threads(count)


def use_team(is_wanted: bool) -> None:
    """torch's threads spin for milliseconds after their work, on cores that OpenVINO's need."""
    if this_thread.role is Role.TEAM:
        use_cores(this_thread.cores if is_wanted else 1)


def keep_freed_memory() -> None:
    """glibc gives large tensors' pages back, and faulting them in again can double a pass."""
    if _glibc:
        _glibc.mallopt(M_MMAP_MAX, 0)
        _glibc.mallopt(M_TRIM_THRESHOLD, NEVER)


def release_freed_memory() -> float:
    """Now and then, or a process would stay as large as all its chores together."""
    if _glibc:
        _glibc.malloc_trim(0)
    return RELEASE_SECONDS
