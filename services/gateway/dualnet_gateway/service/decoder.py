"""Decodes posted images on threads, so that large requests do not hold up small ones."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dualnet.images import is_large
from dualnet.runtime.priority import give_way
from dualnet.schemas.messages import SMALL_REQUEST

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_LIGHT_THREADS = 8
MOST_HEAVY_THREADS = 4
SLICE_SECONDS = 0.05


def is_heavy(images: Sequence[bytes]) -> bool:
    return len(images) > SMALL_REQUEST or any(map(is_large, images))


class Decoder:
    """Its threads never call Redis, which could freeze and tie them all up."""

    def __init__(self) -> None:
        heavy = min(MOST_HEAVY_THREADS, os.cpu_count() or 1)
        self._heavy = ThreadPoolExecutor(heavy, initializer=give_way)
        self._light = ThreadPoolExecutor(min(MOST_LIGHT_THREADS, max(2, os.cpu_count() or 1)))

    async def map(
        self, decode: Callable[[Item], Outcome], items: Sequence[Item], heavy: bool
    ) -> list[Outcome]:
        """Requests get short time slices. One that is cancelled gets no further slice."""
        outcomes: list[Outcome] = []

        def decode_some() -> None:
            end = time.monotonic() + SLICE_SECONDS
            while len(outcomes) < len(items) and time.monotonic() < end:
                outcomes.append(decode(items[len(outcomes)]))

        while len(outcomes) < len(items):
            await asyncio.wrap_future((self._heavy if heavy else self._light).submit(decode_some))
        return outcomes
