"""Which part of an image is inspected, at what size, and in which tiles."""

import io
import math
import random
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dualnet.images import PixelRange, Size, side_of
from dualnet.inspection.detail import SAME_SIDE, Detail
from dualnet.regions import INSPECTED_SIDE, WHOLE
from dualnet.schemas.cameras import Box

LARGEST_PASS = 1.3
"""Times the area of `INSPECTED_SIDE`. Attention's cost grows with its square."""
SHIFT, LIGHTS = 0.0125, (0.8, 1.2)


class Grid(NamedTuple):
    """An image as `down` × `across` tiles, each of `rows` × `columns` patches."""

    rows: int
    columns: int
    down: int = 1
    across: int = 1

    @classmethod
    def over(cls, width: float, height: float, patch: int, side: float) -> "Grid":
        """With about the area of that square, and the aspect ratio kept."""
        cells, tile = (side / patch) ** 2, INSPECTED_SIDE / patch
        rows, columns = (min(cells, math.sqrt(cells * r)) for r in (height / width, width / height))
        if cells <= LARGEST_PASS * tile**2:
            return cls(max(1, round(rows)), max(1, round(columns)))
        down, across = (max(1, round(length / tile)) for length in (rows, columns))
        return cls(max(1, round(rows / down)), max(1, round(columns / across)), down, across)

    def size(self, patch: int) -> Size:
        return self.across * self.columns * patch, self.down * self.rows * patch

    def cut(self, images: Tensor) -> Tensor:
        """From (image, row, column, channel) to the same with a tile for each image."""
        parts: Tensor = images.unflatten(2, (self.across, -1)).unflatten(1, (self.down, -1))
        return parts.transpose(2, 3).flatten(0, 2)

    def join(self, tiles: Tensor) -> Tensor:
        parts: Tensor = tiles.unflatten(0, (-1, self.down, self.across)).transpose(2, 3)
        return parts.flatten(3, 4).flatten(1, 2)


class Framed(NamedTuple):
    size: Size
    """Of the whole image."""
    grid: Grid
    tiles: Tensor
    overview: Tensor | None
    """All tiles in one pass, if they are several."""


class View(NamedTuple):
    region: Box = WHOLE
    size: Size = (INSPECTED_SIDE, INSPECTED_SIDE)
    """That of a typical good image."""
    is_lossy: bool = False
    """Most good images are small JPEG copies, so every image gets such a copy's artefacts."""
    any_shape: bool = False
    """The backbone can be exported for images of any shape."""

    @property
    def side(self) -> float:
        return side_of(self.size)

    @property
    def stretches(self) -> bool:
        """Images get the shape of `size`, as an exported model's tiles and regions are fixed."""
        is_one_pass = self.side**2 <= LARGEST_PASS * INSPECTED_SIDE**2
        return not (self.any_shape and self.region == WHOLE and is_one_pass)

    def suiting(self, details: Sequence[Detail], is_in_use: bool) -> "View":
        """For these good images. To change a view that is in use costs its whole bank."""
        sizes, lossy = [each.size for each in details], sum(each.is_lossy for each in details)
        alike = lossy if self.is_lossy else len(details) - lossy
        if (4 if is_in_use else 2) * alike < len(details):
            return self._replace(is_lossy=not self.is_lossy).suiting(details, is_in_use=False)
        typical = median_low((side_of(each), each) for each in sizes)[1]
        if is_in_use and 4 * _count_like(self.size, sizes) > len(sizes):
            return self
        if 2 * _count_like(typical, sizes) < len(sizes):  # No one camera, and no common shrinking.
            # A round shape does not change with each photo that is added.
            stretch = 2 ** (round(2 * math.log2(median_low(w / h for w, h in sizes))) / 4)
            typical = round(INSPECTED_SIDE * stretch), round(INSPECTED_SIDE / stretch)
        is_same = is_in_use and _count_like(self.size, [typical])
        return self if is_same else self._replace(size=typical)

    def grids(self, patch: int, own: Size | None = None) -> tuple[Grid, Grid | None]:
        """For the tiles, and for their overview if there are several. `own` is an image's size."""
        left, top, right, bottom = self.region
        size = own if own and not self.stretches else self.size
        width, height = size[0] * (right - left), size[1] * (bottom - top)
        side = max(INSPECTED_SIDE, self.side * math.sqrt((right - left) * (bottom - top)))
        grid, overview = (Grid.over(width, height, patch, it) for it in (side, INSPECTED_SIDE))
        return grid, overview if grid.down * grid.across > 1 else None

    def cuts(self, patch: int, own: Size | None = None) -> list["Cut"]:
        return [Cut.of(grid, patch, self.region) for grid in self.grids(patch, own) if grid]

    def frame(
        self,
        file: bytes,
        patch: int,
        pixel_range: PixelRange | None = None,
        variation: int | None = None,
    ) -> Framed:
        image = Detail(self.size, self.is_lossy).of(file, pixel_range)
        image = image if variation is None else _varied(image, variation)
        cuts = self.cuts(patch, image.size)
        tiles, *overview = (
            it.tiles(torch.from_numpy(np.array(image.resize(it.whole)))[None]) for it in cuts
        )
        return Framed(image.size, cuts[0].grid, tiles, overview[0] if overview else None)


class Cut(NamedTuple):
    """How to get a grid's tiles from the whole image, once that has the size `whole`."""

    grid: Grid
    whole: Size
    rows: slice
    columns: slice

    @classmethod
    def of(cls, grid: Grid, patch: int, region: Box) -> "Cut":
        (width, height), (left, top, right, bottom) = grid.size(patch), region
        columns, rows = round(width / (right - left)), round(height / (bottom - top))
        x, y = min(round(left * columns), columns - width), min(round(top * rows), rows - height)
        return cls(grid, (columns, rows), slice(y, y + height), slice(x, x + width))

    def tiles(self, images: Tensor) -> Tensor:
        return self.grid.cut(images[:, self.rows, self.columns])


def _varied(image: Image.Image, variation: int) -> Image.Image:
    """As it might look on another day: a little off, in other light, and as a JPEG."""
    chance = random.Random(variation)
    x, y = (round(chance.choice([-SHIFT, SHIFT]) * side) for side in image.size)
    edges = (max(0, y), max(0, -y)), (max(0, x), max(0, -x)), (0, 0)
    moved = np.pad(np.asarray(image), edges, "edge")[max(0, -y) :, max(0, -x) :]
    lit = moved[: image.height, : image.width] * np.float32(chance.choice(LIGHTS))
    Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    return Image.open(file)


def _count_like(size: Size, sizes: Sequence[Size]) -> int:
    return sum(abs(side_of(each) / side_of(size) - 1) <= SAME_SIDE for each in sizes)
