"""Calls an actor through Ray as if it were a local object."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from dualnet.runtime.shortcut import Shortcut
from dualnet.schemas.messages import Query


class Remote:
    def __init__(self, handle: Any) -> None:
        self._handle = handle
        self._shortcut: Shortcut | None = None
        self._finding: asyncio.Task[None] | None = None

    async def predict(self, project: str, images: Any, query: Query, *others: Any) -> Any:
        """Through the actor's shortcut, once that is known to work, unless it is careful."""
        arguments: tuple[Any, ...] = project, images, query, *others
        if (shortcut := self._shortcut) and not query.careful:
            try:
                return await shortcut.predict(*arguments)
            except (EOFError, OSError):
                shortcut.close()
                self._shortcut = self._finding = None
        self._finding = self._finding or asyncio.create_task(self._find_shortcut())
        return await self.__getattr__("predict")(*arguments)

    async def _find_shortcut(self) -> None:
        try:
            path = await self.shortcut()
        except OSError:
            self._finding = None
        else:
            self._shortcut = Shortcut(path) if Path(path).exists() else None

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        async def call(*arguments: Any) -> Any:
            reference = getattr(self._handle, method).remote(*arguments)
            try:
                return await reference
            except asyncio.CancelledError:
                ray.cancel(reference)  # Or the actor would still do the work.
                raise
            except RayTaskError as error:
                raise error.cause from None
            except RayError as error:
                raise ConnectionError from error

        return call
