"""Which images the teacher has a say on."""

import hashlib
from collections.abc import Container

MOST_IMAGES = 3000
SPARE_EVERY = 8


def is_spared(id: str) -> bool:
    """Training never sees the teacher's features of these images, so their guesses can test it."""
    return hashlib.blake2b(id.encode()).digest()[0] % SPARE_EVERY == 0


def may_distil(id: str, held_out: Container[str]) -> bool:
    """Trials must judge on images that training has learned nothing about."""
    return id not in held_out and not is_spared(id)
