"""Splits any number of images into requests that the service takes."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from dualnet.errors import ServiceError

BATCH_IMAGES = 32
BATCH_BYTES = 8 * 2**20
MOST_BOXES = 1000
TOO_LARGE = 413

Item = dict[str, Any]
Answer = TypeVar("Answer")


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """The boxes of one image stay together, so that it is sent and decoded once."""
    batch, size = list[Item](), 0

    def is_full() -> bool:
        return len(batch) >= BATCH_IMAGES or size > BATCH_BYTES

    for item in items:
        is_shared = bool(batch) and shares_image(batch[-1], item)
        if len(batch) == MOST_BOXES or (is_full() and not is_shared):
            yield batch
            batch, size, is_shared = [], 0, False
        batch.append(item)
        size += 0 if is_shared else len(item["image"])
        if is_full() and not item.get("box"):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def shares_image(before: Item, item: Item) -> bool:
    return bool(before.get("box") and item.get("box")) and before["image"] == item["image"]


def in_batches(post: Callable[[list[Item]], list[Answer]], items: Iterable[Item]) -> list[Answer]:
    return [answer for batch in batches(items) for answer in _within_limits(post, batch)]


def _within_limits(post: Callable[[list[Item]], list[Answer]], batch: list[Item]) -> list[Answer]:
    """A service may be set to take smaller requests than these."""
    try:
        return post(batch)
    except ServiceError as error:
        if error.status != TOO_LARGE or len(batch) == 1:
            raise
    half = len(batch) // 2
    return _within_limits(post, batch[:half]) + _within_limits(post, batch[half:])
