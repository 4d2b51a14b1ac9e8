"""Splits any number of images into requests that the service takes."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from dualnet.errors import ServiceError

BATCH_IMAGES = 32
BATCH_BYTES = 8 * 2**20
TOO_LARGE = 413

Item = dict[str, Any]
Answer = TypeVar("Answer")


def in_batches(
    post: Callable[[list[Item]], list[Answer]], items: Iterable[Item], most: int = BATCH_IMAGES
) -> list[Answer]:
    answers, batch = [], []
    for item in items:
        batch.append(item)
        images = {id(each["image"]): len(each["image"]) for each in batch}  # Boxes share theirs.
        if len(batch) == most or sum(images.values()) > BATCH_BYTES:
            answers += _within_limits(post, batch)
            batch = []
    return answers + _within_limits(post, batch) if batch else answers


def _within_limits(post: Callable[[list[Item]], list[Answer]], batch: list[Item]) -> list[Answer]:
    """A service may be set to take smaller requests than these."""
    try:
        return post(batch)
    except ServiceError as error:
        if error.status != TOO_LARGE or len(batch) == 1:
            raise
    half = len(batch) // 2
    return _within_limits(post, batch[:half]) + _within_limits(post, batch[half:])
