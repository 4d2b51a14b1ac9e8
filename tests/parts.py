"""Photos of made-up parts, with and without flaws."""

import numpy as np

from dualnet import Sample
from tests.support import encode

FLAWS = {"rust": (200, 60, 20), "paint": (20, 60, 220)}
AT = 0.7, 0.3


def part(seed, flaw=None, at=AT, size=(392, 392), flaw_side=24):
    """`at` is the flaw's centre, as shares of the width and the height."""
    chance = np.random.default_rng(seed)
    levels = chance.normal(120 + chance.normal(0, 4), 8, (*size[::-1], 1)).repeat(3, axis=2)
    if flaw:
        left, top = (
            round(share * side - flaw_side / 2) for share, side in zip(at, size, strict=True)
        )
        levels[top : top + flaw_side, left : left + flaw_side] = FLAWS[flaw]
    return encode(levels.clip(0, 255).astype(np.uint8), "JPEG", quality=92)


def good_parts(count, start=0, **options):
    return [
        Sample(part(seed, **options), "good", f"good-{seed}")
        for seed in range(start, start + count)
    ]


def flawed_parts(flaw, count):
    return [
        Sample(part(500 + seed, flaw, (0.15 + 0.1 * seed, 0.6)), flaw, f"{flaw}-{seed}")
        for seed in range(count)
    ]
