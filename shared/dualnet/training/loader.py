"""Decodes a training step's images on other threads, so that a GPU need not wait for them."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor

from dualnet.runtime.hardware import Hardware, PixelLoader

Loading = Callable[[], Tensor]
"""Waits for the pixels, and raises what loading them raised."""


class Loader:
    """On a CPU it has no thread, as the step would only lose the core that decodes.

    Its threads start with the first step, and so take the training thread's low priority.
    """

    def __init__(self, load: PixelLoader, hardware: Hardware) -> None:
        self._load, self._hardware = load, hardware
        self._threads = ThreadPoolExecutor(hardware.loaders, "loader") if hardware.loaders else None

    @property
    def works_ahead(self) -> bool:
        return self._threads is not None

    def start(self, ids: Sequence[str]) -> Loading:
        if not self._threads:
            return partial(self._load, ids)
        size = math.ceil(len(ids) / self._hardware.loaders)
        parts = [
            self._threads.submit(self._load, ids[at : at + size]) for at in range(0, len(ids), size)
        ]
        # The threads take work in order, so this one waits only for parts that have begun.
        return self._threads.submit(
            lambda: self._hardware.pinned(torch.cat([each.result() for each in parts]))
        ).result
