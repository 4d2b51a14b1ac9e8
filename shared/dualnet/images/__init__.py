"""Image files in, pixels out."""

from dualnet.images.copies import encode, small_copy
from dualnet.images.decoding import (
    FORMATS,
    SUFFIXES,
    Size,
    decode,
    is_large,
    open_stored,
    side_of,
    starts_as_image,
    to_pixels,
    to_square,
    within,
)
from dualnet.images.high_depth import PixelRange

__all__ = [
    "FORMATS",
    "SUFFIXES",
    "PixelRange",
    "Size",
    "decode",
    "encode",
    "is_large",
    "open_stored",
    "side_of",
    "small_copy",
    "starts_as_image",
    "to_pixels",
    "to_square",
    "within",
]
