"""From a box as it was written to shares of the upright image."""

import math
from typing import NamedTuple

from PIL.ExifTags import Base as Tag

from dualnet.images import Size
from dualnet.images.decoding import QUARTER_TURNS, open_header, upright_size
from dualnet.schemas.cameras import Box
from dualnet.sources.files import Files

MIRRORED_ACROSS, MIRRORED_DOWN = (2, 3, 6, 7), (3, 4, 7, 8)
"""EXIF's orientations that reverse each axis, after a quarter turn has swapped the two."""
SAME_SHAPE = 0.02


class Header(NamedTuple):
    upright: Size
    orientation: int

    @classmethod
    def of(cls, files: Files, name: str) -> "Header":
        """Raises OSError."""
        with files.open(name) as file:
            try:
                image = open_header(file)
                return cls(upright_size(image), image.getexif().get(Tag.Orientation, 1))
            except Exception as error:  # Decoders report a damaged file with errors of many types.
                raise OSError("It is not an image that can be read.") from error

    def was_seen_as_stored(self, seen: tuple[float, float] | None) -> bool | None:
        """Whether a tool that saw this size ignored EXIF. Only a quarter turn can tell."""
        if seen is None or self.orientation not in QUARTER_TURNS:
            return None
        as_stored = same_shape(seen, self.upright[::-1])
        return None if as_stored == same_shape(seen, self.upright) else as_stored


def same_shape(one: tuple[float, float], other: tuple[float, float]) -> bool:
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=SAME_SHAPE)


def in_shares(box: Box, size: tuple[float, float]) -> Box:
    return box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1]


def turned(box: Box, orientation: int) -> Box:
    """From shares of the stored image to shares of the upright one."""
    left, top, right, bottom = box
    if orientation in QUARTER_TURNS:
        left, top, right, bottom = top, left, bottom, right
    if orientation in MIRRORED_ACROSS:
        left, right = 1 - right, 1 - left
    if orientation in MIRRORED_DOWN:
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom


def clipped(box: Box | None) -> Box:
    """Raises ValueError, with the cause, if nothing is left."""
    if box is None:
        raise ValueError("It has no four numbers for a box.")
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("The box is empty.")
    left, top, right, bottom = (round(min(max(each, 0.0), 1.0), 6) for each in box)
    if left >= right or top >= bottom:
        raise ValueError("The box is outside the image.")
    return left, top, right, bottom
