"""An image file as a frame, decoded just as the service would decode it."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from PIL import Image

from dualnet.images import PixelRange, decode, within
from dualnet.regions import LARGEST_INSPECTED_SIDE

CHECKED_SIDE = 16


class Decode(NamedTuple):
    file: bytes
    image: Callable[[PixelRange | None], Image.Image]


class Still(NamedTuple):
    at: float
    decode: Decode

    def image(self, pixel_range: PixelRange | None = None) -> Image.Image:
        return self.decode.image(pixel_range)


def decoder_of(file: bytes, is_seldom_used: bool = False) -> Decode:
    """Raises at once if the file is no whole image. A small size shows that at less cost."""

    @functools.lru_cache(2)
    def decoded(pixel_range: PixelRange | None) -> Image.Image:
        return decode(file, within(LARGEST_INSPECTED_SIDE), pixel_range).image

    if is_seldom_used:
        decode(file, within(CHECKED_SIDE), None)
    else:
        decoded(None)
    return Decode(file, decoded)
