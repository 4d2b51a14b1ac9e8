"""A camera's pictures: cutting out a region, and telling whether two differ."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from dualnet.schemas.cameras import Box

CELLS, LEAST_CELL = 64, 4
"""A thumbnail has about 64 cells a side, each the mean of at least 4 × 4 pixels."""
COARSE_CELLS = 16
OVERSAMPLING = 1.5
NOISE_LEVELS = 8
"""Of 255. A sensor and a codec move no cell of a still scene this far."""
VARIED = 4
"""The distance from which two pictures are each worth storing."""


class Thumbnail:
    def __init__(self, image: Image.Image) -> None:
        cell = max(LEAST_CELL, round(math.sqrt(image.width * image.height) / CELLS))
        small = image.reduce(cell)
        self._cells = np.asarray(small, np.int16)
        self.coarse = np.asarray(small.resize((COARSE_CELLS,) * 2, Image.Resampling.BOX), np.int16)

    def gap(self, other: "Thumbnail") -> int:
        """The largest in any one cell, so that a small lamp counts as much as a lorry."""
        if self._cells.shape != other._cells.shape:
            return 255
        return int(np.abs(self._cells - other._cells).max())

    def differs(self, other: "Thumbnail") -> bool:
        return self.gap(other) > NOISE_LEVELS

    def distance(self, others: Sequence[Any]) -> float:
        """To the nearest of some `coarse` pictures, as the root mean square of the levels."""
        if not others:
            return math.inf
        gaps = np.square(np.array(others) - self.coarse, dtype=np.float32)
        return math.sqrt(gaps.mean(axis=(1, 2, 3)).min())


def cut(image: Image.Image, box: Box, side: int | None = None) -> Image.Image:
    """With `side`, a large part is reduced, but to no less than twice that square's side."""
    left, top = (min(round(it * size), size - 1) for it, size in zip(box, image.size, strict=False))
    right = max(left + 1, round(box[2] * image.width))
    bottom = max(top + 1, round(box[3] * image.height))
    excess = math.sqrt((right - left) * (bottom - top)) / (OVERSAMPLING * side) if side else 1
    return image.reduce(max(1, int(excess)), (left, top, right, bottom))
