"""How much of an image's detail is inspected."""

import math

from PIL import Image

from dualnet.images import open_stored, standardize

SAME_SIDE = 0.03

Size = tuple[int, int]
"""Width and height, in pixels."""


def side_of(size: Size) -> float:
    """The side of a square with the same area."""
    return math.sqrt(size[0] * size[1])


def in_detail_of(typical: Size, stored: bytes) -> Image.Image:
    """An image with more detail than the good ones have would look new, so it is shrunk."""
    image = open_stored(stored)
    if side_of(image.size) > (1 + SAME_SIDE) * side_of(typical):
        return open_stored(standardize(stored, round(side_of(typical))))
    return image
