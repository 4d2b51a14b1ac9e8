"""Images in memory, as small copies, so that a large data set fits."""

import functools
import io
import logging
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from dualnet.errors import InputError
from dualnet.images import PixelRange, small_copy, to_pixels
from dualnet.recipe import STORED_SIDE
from dualnet.sources import Source

DECODED_IMAGES = 30_000
SENSOR_NOISE = 3
"""In levels of 255."""

log = logging.getLogger(__name__)


class Picture(NamedTuple):
    id: str
    label: str | None
    image: bytes
    task: str | None = None


class Gallery:
    """Gives pixels by id, and keeps the last ones decoded, as replay asks for them again."""

    def __init__(self, pictures: Iterable[Picture]) -> None:
        images = {picture.id: picture.image for picture in pictures}
        self._decode = functools.lru_cache(DECODED_IMAGES)(
            lambda id, side: to_pixels([images[id]], side)
        )

    def pixels(self, ids: Iterable[str], side: int) -> Tensor:
        return torch.from_numpy(np.concatenate([self._decode(id, side) for id in ids]))


def read(
    source: Source, name: str, side: int = STORED_SIDE, pixel_range: PixelRange | None = None
) -> list[Picture]:
    pictures = []
    for skipped in source.skipped:
        log.warning("Skipped %s", skipped)
    for position, item in enumerate(source):
        try:
            image = small_copy(item.read(), side, pixel_range)
        except (InputError, OSError) as error:
            log.warning("Skipped %s: %s", item.name, error)
        else:
            pictures.append(Picture(f"{name}-{position}", item.label, image))
    return pictures


def of_classes(pictures: Sequence[Picture], classes: Collection[str]) -> list[Picture]:
    return [picture for picture in pictures if picture.label in classes]


def pixels(pictures: Sequence[Picture], side: int) -> Tensor:
    return torch.from_numpy(to_pixels([picture.image for picture in pictures], side))


def noise(count: int, side: int) -> list[Picture]:
    draws = np.random.default_rng(0).uniform(0, 255, (count, side, side, 3))
    return [Picture(f"noise-{number}", None, _encode(each)) for number, each in enumerate(draws)]


def frames(picture: Picture, count: int) -> list[Picture]:
    """What a camera would send while nothing moves."""
    scene, chance = np.asarray(Image.open(io.BytesIO(picture.image))), np.random.default_rng(0)
    return [
        Picture(
            f"{picture.id}-{number}", picture.label, _encode(chance.normal(scene, SENSOR_NOISE))
        )
        for number in range(count)
    ]


def _encode(levels: NDArray[np.float64]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(levels.clip(0, 255).astype(np.uint8)).save(file, "PNG", compress_level=0)
    return small_copy(file.getvalue(), STORED_SIDE)
