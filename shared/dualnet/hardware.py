"""Where tensors live and at what precision they are computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import joblib
import torch
from torch import Tensor, nn

ModuleT = TypeVar("ModuleT", bound=nn.Module)

PixelLoader = Callable[[Sequence[str]], Tensor]
"""Gives the images of sample ids as one uint8 tensor of (image, row, column, RGB)."""


@dataclass(frozen=True)
class Hardware:
    """Weights stay in fp32 everywhere. Only forward passes run in bf16."""

    device: torch.device
    bf16: bool

    @classmethod
    def detect(cls, precision: str = "auto") -> Self:
        # Emulated bf16 is slower than fp32, so only real instructions count.
        if torch.cuda.is_available():
            device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            device, native = "cpu", torch.cpu._is_avx512_bf16_supported()
        return cls(torch.device(device), native if precision == "auto" else precision == "bf16")

    def __str__(self) -> str:
        return f"{self.device.type} in {'bf16' if self.bf16 else 'fp32'}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, module: ModuleT) -> ModuleT:
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return module

    def images(self, pixels: Tensor) -> Tensor:
        """Turn stored pixels into a channels-last batch with values from 0 to 1."""
        return pixels.to(self.device).permute(0, 3, 1, 2) / 255


def count_cores() -> int:
    """The physical cores that this process may use, within any container's limit."""
    return int(joblib.cpu_count(only_physical_cores=True))
