"""Refuses at once the requests that could not be answered soon."""

import asyncio
import contextlib
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dualnet.errors import UnavailableError


class Depth(NamedTuple):
    """Of a queue: so many seconds of work, but never fewer than so many images."""

    seconds: float
    images: int


BURST = Depth(seconds=2, images=64)
OVERLOAD = Depth(seconds=0.5, images=16)
"""A queue that stays long only makes every answer late. This one still fills a batch."""
OVERLOAD_SECONDS = 2
"""How long an overload counts as going on, after its last sign."""
MOST_IMAGES = 512
PEERS = 4
"""A request is always let in beside fewer than this many of its own size."""
MEMORY = 0.99
"""What is left of the measured pace after each further image."""


class Admission:
    """Requests take turns, so one of n images waits for up to n images of each other one."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._sizes: Counter[int] = Counter()
        self._overloaded_at = -math.inf
        self._counted_at = self._seconds = self._images = 0.0

    @contextlib.contextmanager
    def admit(self, images: int) -> Iterator[None]:
        now = self._clock()
        is_overloaded = now - self._overloaded_at < OVERLOAD_SECONDS
        if self._exceeds(OVERLOAD if is_overloaded else BURST, images):
            self._overloaded_at = now
            raise UnavailableError("Too many predictions are waiting. Try again.")
        if not self._sizes:
            self._counted_at = now
        self._sizes[images] += 1
        try:
            yield
        except asyncio.CancelledError:  # Its caller has given up.
            if self._exceeds(OVERLOAD, images):
                self._overloaded_at = self._clock()
            raise
        else:
            self._count(images)
        finally:
            self._sizes -= Counter([images])

    def _exceeds(self, depth: Depth, images: int) -> bool:
        ahead = sum(min(size, images) * count for size, count in self._sizes.items())
        in_time = depth.seconds * self._images / self._seconds if self._seconds else 0
        return ahead >= max(depth.images, PEERS * images, min(in_time, MOST_IMAGES))

    def _count(self, images: int) -> None:
        now, left = self._clock(), MEMORY**images
        self._seconds = left * self._seconds + now - self._counted_at
        self._images, self._counted_at = left * self._images + images, now
