"""Calls an actor through Ray as if it were a local object."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError


class Remote:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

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
