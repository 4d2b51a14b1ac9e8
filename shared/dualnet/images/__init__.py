"""Image files in, pixels out."""

from dualnet.images.decoding import (
    FORMATS,
    SUFFIXES,
    Converted,
    convert,
    encode,
    is_large,
    open_stored,
    standardize,
    starts_as_image,
    to_pixels,
)
from dualnet.images.high_depth import PixelRange

__all__ = [
    "FORMATS",
    "SUFFIXES",
    "Converted",
    "PixelRange",
    "convert",
    "encode",
    "is_large",
    "open_stored",
    "standardize",
    "starts_as_image",
    "to_pixels",
]
