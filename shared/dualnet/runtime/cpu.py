"""Gets the most out of the CPU: its cores, and memory that has been touched before."""

import contextlib
import ctypes
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import torch
from torch import Tensor

from dualnet.runtime.priority import give_way

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
NEVER = -1
RELEASE_SECONDS = 10
LEAST_FOR_A_CORE = 2

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

Executor = Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]
"""Runs a pass that somebody is waiting for. `operator.call` runs it in place."""


def count_cores() -> int:
    """The physical cores that this process may use, within any container's limit."""
    return int(joblib.cpu_count(only_physical_cores=True))


def use_cores(count: int) -> None:
    """For the calling thread, and for threads that never say."""
    torch.get_num_threads()  # A thread's first call takes over the count that was set last.
    torch.set_num_threads(count)


def use_half_the_cores() -> None:
    """The slow learner has the rest."""
    use_cores(max(1, count_cores() // 2))


def work_in_bulk(cores: int = 1) -> None:
    use_cores(cores)
    give_way()


def keep_freed_memory() -> None:
    """glibc gives large tensors' pages back, and faulting them in again can double a pass."""
    if _glibc:
        _glibc.mallopt(M_MMAP_MAX, 0)
        _glibc.mallopt(M_TRIM_THRESHOLD, NEVER)


def release_freed_memory() -> None:
    """Now and then, or a process would stay as large as all its chores together."""
    if _glibc:
        _glibc.malloc_trim(0)


class EachCore:
    """An `Executor` that gives each core its own share of the images."""

    def __init__(
        self, device: torch.device, cores: int | None = None, gives_way: bool = False
    ) -> None:
        prepare = work_in_bulk if gives_way else partial(use_cores, 1)
        self.cores = (cores or count_cores()) if device.type == "cpu" else 1
        self._singles = ThreadPoolExecutor(self.cores, initializer=prepare)

    def __call__(self, forward: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        shares = pixels.tensor_split(min(self.cores, len(pixels)))
        return torch.cat(list(self._singles.map(forward, shares)))


class AllCores(EachCore):
    """A few images go to one team. With two teams, OpenMP would sleep between any two operators.

    Of many, each core takes its own, as a team stalls whenever the gateway interrupts a member.
    """

    def __init__(self, device: torch.device, cores: int | None = None) -> None:
        super().__init__(device, cores)
        self._team = ThreadPoolExecutor(1, initializer=use_cores, initargs=(self.cores,))
        self._team_size = self.cores
        self._spared: list[int] = []

    def __call__(self, forward: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        if len(pixels) < LEAST_FOR_A_CORE * self.cores:
            return self._team.submit(self._as_team, forward, pixels).result()
        return super().__call__(forward, pixels)

    @contextlib.contextmanager
    def sparing(self, cores: int) -> Iterator[None]:
        """Around a job that takes them. A member that shared a core would stall the whole team."""
        self._spared.append(cores)
        try:
            yield
        finally:
            self._spared.remove(cores)

    def _as_team(self, forward: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        if self._team_size != (wanted := max(1, self.cores - sum(self._spared))):
            use_cores(wanted)
            self._team_size = wanted
        return forward(pixels)
