"""Where tensors live, and how they are computed."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Self, TypeVar

import torch
from torch import Tensor, nn

from dualnet.recipe import batch_scale
from dualnet.runtime.cpu import count_cores
from dualnet.settings import LearnerSettings

ModuleT = TypeVar("ModuleT", bound=nn.Module)
Outcome = TypeVar("Outcome")
Pass = Callable[Concatenate[Tensor, ...], Outcome]
"""It takes a batch of images first."""

IMAGES_A_THREAD = 4
GPU_BATCH = 32
MOST_LOADERS = 8
"""Part of decoding holds the interpreter's lock, which the training thread needs too."""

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
    loaders: int = 0
    """Threads that decode the next training step's images."""
    batch: int = GPU_BATCH
    """Images that a GPU embeds at once."""
    fills: bool = False
    """Training's images are pinned, and predictions are graphs on a stream of their own."""

    @classmethod
    def of(cls, settings: LearnerSettings, mps: bool = False, device: str | None = None) -> Self:
        """For a process of the service."""
        found = cls.detect(settings.precision, settings.compile, mps, device or settings.device)
        if found.device.type == "cpu":
            return found
        found = replace(found, loaders=min(MOST_LOADERS, max(1, count_cores() // 2)))
        if found.device.type != "cuda" or not settings.fill_gpu:
            return found
        return replace(found, batch=GPU_BATCH * batch_scale(free_gigabytes()), fills=True)

    @classmethod
    def detect(
        cls, precision: str = "auto", compile: bool = False, mps: bool = False, device: str = "auto"
    ) -> Self:
        """Apple's GPU is taken only with `mps`."""
        # Emulated bf16 is slower than fp32, so only real instructions count.
        if device == "auto" and not cuda_trouble():
            device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
        elif device == "auto" and mps and torch.backends.mps.is_available():
            device, native = "mps", False
        else:
            device, native = "cpu", torch.cpu._is_avx512_bf16_supported()
        bf16 = native if precision in ("auto", "int8") else precision == "bf16"
        packs = _is_x86(device) and torch.backends.mkldnn.is_available() and (native or not bf16)
        compiler = "inductor" if compile and device == "cuda" else None
        return cls(torch.device(device), bf16, packs, compiler)

    def __str__(self) -> str:
        return f"{self.device.type} in {'bf16' if self.bf16 else 'fp32'}"

    def describe(self) -> str:
        chip = torch.cuda.get_device_name() if self.device.type == "cuda" else platform.machine()
        return f"{self}, {chip}, {torch.get_num_threads()} threads, torch {torch.__version__}"

    @property
    def is_x86(self) -> bool:
        return _is_x86(self.device.type)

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

    def pinned(self, pixels: Tensor) -> Tensor:
        """A GPU copies from pinned memory while it computes."""
        return pixels.pin_memory() if self.fills else pixels

    def in_pieces(self, infer: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
        """oneDNN compiles and keeps megabytes for each batch size, and large ones are no faster."""
        if not self.packs:
            return within_memory(infer, pixels)
        size = IMAGES_A_THREAD * max(2, torch.get_num_threads())
        return torch.cat([infer(piece) for piece in pixels.split(size)])

    def compiled(self, function: Pass[Outcome], batch: int) -> Pass[Outcome]:
        """With inductor, a pass becomes one CUDA graph in place of hundreds of launches.

        Only full batches are compiled, as torch gives up on a function after eight sizes.
        """
        if not self.compiler:
            return function
        mode = "reduce-overhead" if self.compiler == "inductor" else None
        options: dict[str, Any] = {"backend": self.compiler, "mode": mode, "dynamic": False}
        fast = torch.compile(function, **options)
        return lambda images, *rest: (fast if len(images) == batch else function)(images, *rest)


def _is_x86(device: str) -> bool:
    return device == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def cuda_trouble() -> str | None:
    """Why torch cannot use an NVIDIA GPU here. It finds an old card, and then has no kernels."""
    if not torch.cuda.is_available():
        if not torch.version.cuda:
            return "This build of torch has no CUDA. Install one that has."
        return (
            f"The driver does not offer CUDA {torch.version.cuda}, which this build of torch "
            "needs. Update the driver, or install a build for an older CUDA."
        )
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"{cause}. If the card is an old one, install a build of torch for an older CUDA."
    return None


def free_gigabytes() -> float:
    return torch.cuda.mem_get_info()[0] / 1e9


def within_memory(infer: Callable[[Tensor], Tensor], pixels: Tensor) -> Tensor:
    """If the GPU runs out of memory, take the images in halves."""
    try:
        return infer(pixels)
    except torch.OutOfMemoryError:
        if len(pixels) == 1:
            raise
    # Only here has the error let go of the failed pass's tensors.
    return torch.cat([within_memory(infer, half) for half in pixels.tensor_split(2)])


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
