"""Predictions as CUDA graphs: one launch in place of hundreds, on a stream that passes training."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from dualnet.model.network import DualNet
from dualnet.runtime.hardware import send

URGENT = -1


class Graphs:
    """There is one for each power of two of images, and a batch takes the next larger."""

    def __init__(self, network: DualNet, side: int) -> None:
        self._network, self._hardware = network, network.hardware
        shape = self._hardware.batch, side, side, 3
        self._pixels = torch.zeros(shape, dtype=torch.uint8, device=self._hardware.device)
        self._stream, self._pool = (
            torch.cuda.Stream(priority=URGENT),
            torch.cuda.graph_pool_handle(),
        )
        self._replays: dict[int, Callable[[], Tensor]] = {}
        self._in_use = threading.Lock()
        """The graphs share their input and their memory."""

    def capture(self) -> Iterator[None]:
        """Call this on the training thread: during a capture, no other may draw random numbers.

        The largest comes first, so that the others fit in its memory.
        """
        for power in reversed(range(len(self._pixels).bit_length())):
            self._replays[2**power] = self._captured(self._pixels[: 2**power])
            yield

    def embed(self, pixels: Tensor) -> Tensor:
        """The features are on the host, so no other stream has to wait for this one."""
        return torch.cat([self._replay(each) for each in pixels.split(len(self._pixels))])

    def _replay(self, pixels: Tensor) -> Tensor:
        count = len(pixels)
        with self._in_use, torch.cuda.stream(self._stream):
            self._pixels[:count] = send(pixels, self._hardware.device)
            return self._replays[2 ** (count - 1).bit_length()]()[:count].to("cpu", copy=True)

    @torch.no_grad()
    def _captured(self, pixels: Tensor) -> Callable[[], Tensor]:
        def forward() -> Tensor:
            features: Tensor = self._network(self._hardware.images(pixels))
            return features

        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            forward()  # Libraries set themselves up in a first pass, which a graph cannot hold.
        return record(forward, self._pool, self._stream)


def record(
    forward: Callable[[], Tensor], pool: Any, stream: torch.cuda.Stream
) -> Callable[[], Tensor]:
    """Each replay overwrites the result of the last."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
        result = forward()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay
