"""Which images the teacher has a say on."""

import hashlib

MOST_IMAGES = 3000
SPARE_EVERY = 8


def is_spared(id: str) -> bool:
    """Training never sees the teacher's features of these images, so their guesses can test it."""
    return hashlib.blake2b(id.encode()).digest()[0] % SPARE_EVERY == 0
