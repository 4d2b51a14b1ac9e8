"""Where tensors live, and how they are computed."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

import torch
from torch import Tensor, nn

ModuleT = TypeVar("ModuleT", bound=nn.Module)
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

IMAGES_A_THREAD = 4

PixelLoader = Callable[[Sequence[str]], Tensor]
"""Gives the images of sample ids as one uint8 tensor of (image, row, column, RGB)."""


@dataclass(frozen=True)
class Hardware:
    """Weights that learn stay in fp32 everywhere. Only forward passes run in bf16."""

    device: torch.device
    bf16: bool
    packs: bool = False
    """Frozen layers become `PackedLinear`."""
    compiler: str | None = None
    """The torch.compile backend for training passes."""

    @classmethod
    def detect(cls, precision: str = "auto", compile: bool = False, mps: bool = False) -> Self:
        """Apple's GPU is taken only with `mps`."""
        # Emulated bf16 is slower than fp32, so only real instructions count.
        if torch.cuda.is_available():
            device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        elif mps and torch.backends.mps.is_available():
            device, native = "mps", False
        else:
            device, native = "cpu", torch.cpu._is_avx512_bf16_supported()
        bf16 = native if precision == "auto" else precision == "bf16"
        is_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        packs = is_x86 and torch.backends.mkldnn.is_available() and (native or not bf16)
        compiler = "inductor" if compile and device == "cuda" else None
        return cls(torch.device(device), bf16, packs, compiler)

    def __str__(self) -> str:
        return f"{self.device.type} in {'bf16' if self.bf16 else 'fp32'}"

    def describe(self) -> str:
        chip = torch.cuda.get_device_name() if self.device.type == "cuda" else platform.machine()
        return f"{self}, {chip}, {torch.get_num_threads()} threads, torch {torch.__version__}"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bf16 else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def place(self, module: ModuleT) -> ModuleT:
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return module

    def images(self, pixels: Tensor) -> Tensor:
        """Turn stored pixels into a channels-last batch with values from 0 to 1."""
        return send(pixels, self.device).permute(0, 3, 1, 2) / 255

    def in_pieces(self, infer: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        """oneDNN compiles and keeps megabytes for each batch size, and large ones are no faster."""
        if not self.packs:
            return infer(pixels)
        size = IMAGES_A_THREAD * max(2, torch.get_num_threads())
        return torch.cat([infer(piece) for piece in pixels.split(size)])

    def compiled(self, function: FunctionT) -> FunctionT:
        """With inductor, a pass becomes one CUDA graph in place of hundreds of launches."""
        if not self.compiler:
            return function
        mode = "reduce-overhead" if self.compiler == "inductor" else None
        options: dict[str, Any] = {"backend": self.compiler, "mode": mode, "dynamic": False}
        return cast(FunctionT, torch.compile(function, **options))


def send(values: Tensor | Sequence[Any], device: torch.device) -> Tensor:
    """An ordinary copy to a GPU would wait for all the work that is queued there."""
    return torch.as_tensor(values).to(device, non_blocking=device.type == "cuda")


def fetch_later(values: Tensor) -> Callable[[], Tensor]:
    """Start a copy to the host. Taking it waits for no work that is queued after this call."""
    if not values.is_cuda:
        return values.detach().cpu
    copy, done = values.detach().to("cpu", non_blocking=True), torch.cuda.Event()
    done.record()

    def take() -> Tensor:
        done.synchronize()
        return copy

    return take
