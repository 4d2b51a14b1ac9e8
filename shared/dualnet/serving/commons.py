"""What the projects that one process serves have in common."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from torch import Tensor

from dualnet.model.untrained import UntrainedNetworks
from dualnet.runtime import cpu
from dualnet.runtime.hardware import Hardware

Outcome = TypeVar("Outcome")


class Commons:
    def __init__(self, hardware: Hardware, cores: int | None = None) -> None:
        self.hardware, self.untrained = hardware, UntrainedNetworks(hardware)
        self.executor = cpu.AllCores(hardware.device, cores)
        self._giving_way = cpu.EachCore(hardware.device, cores, gives_way=True)

    def for_large(self, forward: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        """The `Executor` for bulk work, which single predictions overtake."""
        with self.executor.sparing(self._giving_way.cores):
            return self._giving_way(forward, pixels)

    def in_bulk(self, job: Callable[[], Outcome], cores: int = 1) -> Outcome:
        """Run other bulk work on a new thread, as one that has given way cannot take that back."""
        with (
            self.executor.sparing(cores),
            ThreadPoolExecutor(1, initializer=cpu.work_in_bulk, initargs=(cores,)) as own,
        ):
            return own.submit(job).result()
