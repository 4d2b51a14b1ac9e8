"""Image files in, pixels out."""

from dualnet.images.decoding import FORMATS, is_large, standardize, to_pixels

__all__ = ["FORMATS", "is_large", "standardize", "to_pixels"]
