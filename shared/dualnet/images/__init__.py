"""Image files in, pixels out."""

from dualnet.images.decoding import FORMATS, standardize, to_pixels

__all__ = ["FORMATS", "standardize", "to_pixels"]
