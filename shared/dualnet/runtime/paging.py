"""Moves tensors that will not be needed for a while out of memory."""

import mmap
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor


class PagedOut:
    """The tensors lie in a nameless file. They still work, as the system pages them back in.

    No other thread may use them while this is made, or brought back.
    """

    def __init__(self, tensors: Iterable[Tensor], folder: Path) -> None:
        self._tensors = [each for each in tensors if each.is_cpu and each.nbytes >= mmap.PAGESIZE]
        with tempfile.TemporaryFile(dir=folder) as file:
            starts = []
            for each in self._tensors:
                file.write(bytes(-file.tell() % mmap.PAGESIZE))
                starts.append(file.tell())
                file.write(_flat(each).numpy().data)
            file.write(b"\0")  # An empty file cannot be mapped.
            file.flush()
            self._pages = mmap.mmap(file.fileno(), 0)
        for each, start in zip(self._tensors, starts, strict=True):
            flat = torch.frombuffer(self._pages, dtype=each.dtype, count=each.numel(), offset=start)
            each.data = flat.as_strided(each.shape, each.stride())

    def release(self) -> None:
        """Let go of the pages that have been used since. What was written to them stays."""
        self._pages.madvise(mmap.MADV_DONTNEED)

    def bring_back(self) -> None:
        for each in self._tensors:
            each.data = each.detach().clone()


def _flat(dense: Tensor) -> Tensor:
    """Its bytes, in the order of its memory."""
    return dense.detach().as_strided([dense.numel()], [1]).view(torch.uint8)
