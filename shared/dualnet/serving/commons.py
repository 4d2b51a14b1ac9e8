"""What the projects that one process serves have in common."""

from dualnet.model.untrained import UntrainedNetworks
from dualnet.runtime import cpu
from dualnet.runtime.hardware import Hardware


class Commons:
    def __init__(self, hardware: Hardware, cores: int | None = None) -> None:
        self.hardware, self.untrained = hardware, UntrainedNetworks(hardware)
        self.executor = cpu.AllCores(hardware.device, cores)
        self.for_large = cpu.EachCore(hardware.device, cores, gives_way=True)
