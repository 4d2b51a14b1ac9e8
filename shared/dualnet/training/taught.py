"""Which images the teacher has a say on."""

import hashlib
import heapq
import itertools
import zlib
from collections.abc import Container, Iterable, Sequence, Sized

MOST_IMAGES, MOST_UNLABELED = 3000, 2000
SPARE_EVERY = 8


def is_spared(id: str) -> bool:
    """Training never sees the teacher's features of these images, so their guesses can test it."""
    return hashlib.blake2b(id.encode()).digest()[0] % SPARE_EVERY == 0


def may_distil(id: str, held_out: Container[str]) -> bool:
    """Trials must judge on images that training has learned nothing about."""
    return id not in held_out and not is_spared(id)


def choose(classes: Sequence[Iterable[bytes]], pool: Sequence[bytes]) -> list[bytes]:
    """Those to guess and distil by: ids from each class in turn, and then unlabelled ones."""
    in_turn = itertools.zip_longest(*(drawn(ids, quota_of(classes, pool)) for ids in classes))
    labeled = filter(None, itertools.chain.from_iterable(in_turn))
    unlabeled = drawn(pool, MOST_UNLABELED)
    return [*itertools.islice(labeled, MOST_IMAGES - len(unlabeled)), *unlabeled]


def quota_of(classes: Sized, pool: Sized) -> int:
    return max(1, (MOST_IMAGES - min(len(pool), MOST_UNLABELED)) // max(1, len(classes)))


def drawn(ids: Iterable[bytes], count: int) -> list[bytes]:
    """At random, but the same each time."""
    return heapq.nsmallest(count, ids, key=zlib.crc32)
