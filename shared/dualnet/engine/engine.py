"""The threads that run a process's forward passes."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from dualnet.model.untrained import UntrainedNetworks
from dualnet.runtime import cpu
from dualnet.runtime.hardware import IMAGES_A_THREAD, Hardware
from dualnet.runtime.priority import Role, this_thread
from dualnet.schemas.messages import SMALL_REQUEST

SPARED_SHARE = 0.25
"""Of their time, which the threads leave to training when predictions would take it all."""
BURST_SECONDS = 2
"""After a pause, they work for so long without a rest, so that one large request is not slowed."""

Outcome = TypeVar("Outcome")
Forward = Callable[[Tensor], Tensor]


class Engine:
    """A few images go to the *team*, in which all cores compute each image together.

    Of many, each *worker* takes its own, as a team stalls whenever a member is interrupted.
    """

    def __init__(self, hardware: Hardware, cores: int | None = None) -> None:
        self.hardware, self.untrained = hardware, UntrainedNetworks(hardware)
        is_cpu = hardware.device.type == "cpu"
        self.cores = (cores or cpu.count_cores()) if is_cpu else 1
        self.piece = IMAGES_A_THREAD if is_cpu else hardware.batch
        """Images that one worker computes best together."""
        self.spares_training = False
        self.batch = self.piece * self.cores
        self.team, self.workers = (
            _threads(Role.TEAM, 1, self.cores),
            _threads(Role.WORKER, self.cores, 1),
        )

    def start(self, forward: Forward, pixels: Tensor) -> Callable[[], Tensor]:
        """Returns a function that waits for the result."""
        role, is_few = this_thread.role, len(pixels) <= SMALL_REQUEST
        if role in (Role.WORKER, Role.IDLE) or (is_few and role is Role.TEAM):
            return partial(forward, pixels)
        if is_few:
            return self.team.submit(forward, pixels).result
        shares = pixels.tensor_split(min(self.cores, len(pixels)))
        passes = [self.workers.submit(forward, each) for each in shares]
        return lambda: torch.cat([each.result() for each in passes])

    def run(self, forward: Forward, pixels: Tensor) -> Tensor:
        return self.start(forward, pixels)()

    async def answer(self, threads: ThreadPoolExecutor, work: Callable[[], Outcome]) -> Outcome:
        """Do a request's work. If the request is cancelled before it begins, it never does."""

        def after_a_rest() -> Outcome:
            if (rest := this_thread.rested_at - time.monotonic()) > 0 and self.spares_training:
                time.sleep(rest)
            start, outcome = time.monotonic(), work()
            saved = BURST_SECONDS * SPARED_SHARE / (1 - SPARED_SHARE)
            earliest = min(start, max(this_thread.rested_at, start - saved))
            this_thread.rested_at = earliest + (time.monotonic() - start) / (1 - SPARED_SHARE)
            return outcome

        return await asyncio.wrap_future(threads.submit(after_a_rest))


def _threads(role: Role, count: int, cores: int) -> ThreadPoolExecutor:
    """All start now, as a thread takes its priority from the one that starts it."""

    def prepare() -> None:
        this_thread.role, this_thread.cores = role, cores
        cpu.use_cores(cores)

    threads, all_started = ThreadPoolExecutor(count, role.value, prepare), threading.Barrier(count)
    list(threads.map(lambda _: all_started.wait(), range(count)))
    return threads
