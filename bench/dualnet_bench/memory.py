"""Watches the memory of a process and all its descendants."""

import contextlib
import threading
from collections.abc import Iterable

import psutil

SAMPLE_SECONDS = 1


def pss(processes: Iterable[psutil.Process]) -> int:
    """Their proportional set size in bytes, which counts a shared page once. It needs Linux."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


class PeakMemory:
    def __init__(self, pid: int) -> None:
        self.bytes = 0
        self._root = psutil.Process(pid)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    @property
    def gigabytes(self) -> float:
        """With this process's share of torch's pages, which the others would bear without it."""
        own = psutil.Process().memory_full_info()
        return float(self.bytes + own.pss - own.uss) / 1e9

    def _watch(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            self.bytes = max(self.bytes, pss([self._root, *self._root.children(recursive=True)]))
