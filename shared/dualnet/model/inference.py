"""The fastest way that the calling thread has from pixels to a network's features."""

import functools
import weakref
from typing import TYPE_CHECKING

from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.runtime.cpu import use_team
from dualnet.runtime.priority import Role, this_thread

if TYPE_CHECKING:
    from dualnet.model.compiled import Compiled
    from dualnet.model.graphs import Graphs


class Inference:
    """For weights that no longer change. Versions and projects with one network share it."""

    def __init__(self, network: DualNet) -> None:
        self.network = network
        self.compiled: Compiled | None = None
        self.graphs: Graphs | None = None
        self.was_tried = False
        """Whether compiling has begun."""

    @classmethod
    def of(cls, network: DualNet) -> "Inference":
        return _in_use.setdefault(id(network), cls(network))

    @functools.cached_property
    def packed(self) -> DualNet:
        return self.network.packed()

    def embed(self, pixels: Tensor) -> Tensor:
        use_team(not self.compiled)
        if self.compiled and this_thread.role is Role.TEAM:
            return self.compiled.as_team(pixels)
        if self.compiled and this_thread.role is Role.WORKER:
            return self.compiled.as_worker(pixels)
        if self.graphs and this_thread.role in (Role.TEAM, Role.WORKER):
            return self.graphs.embed(pixels)
        return self.packed.embed(pixels)


_in_use = weakref.WeakValueDictionary[int, Inference]()
