"""The images that the client takes, and how they become a file's bytes."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from dualnet.errors import InputError

ImageLike = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]
"""A path, a file or its bytes, a PIL image, or an array of rows, columns and RGB or grey."""
PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")
CHANNELS = (1, 3, 4)
NUMBERS = "biuf"


class Sample(NamedTuple):
    """An image, and what is known about it."""

    image: ImageLike
    label: str | int | None = None
    id: str | None = None
    task: str | None = None


def is_one_image(value: object) -> TypeGuard[ImageLike]:
    """And not several, as a list is, or an array with an axis for the images."""
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.ndim < 4 and array.dtype.kind in NUMBERS
    is_file = isinstance(value, str | bytes | bytearray) or hasattr(value, "read")
    return is_file or not isinstance(value, Iterable)


def to_bytes(image: ImageLike) -> bytes:
    """Pixels go as PNG, which loses nothing."""
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    if hasattr(image, "read"):
        return image.read()
    if isinstance(image, str | os.PathLike):
        try:
            return Path(image).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {os.fspath(image)[:200]}: {error.strerror}") from error
    picture = ImageOps.exif_transpose(image) if isinstance(image, Image.Image) else _picture(image)
    file = io.BytesIO()
    (picture if picture.mode in PNG_MODES else picture.convert("RGB")).save(
        file, "PNG", compress_level=1
    )
    return file.getvalue()


def _picture(value: object) -> Image.Image:
    if not hasattr(value, "__array__"):
        raise InputError(f"A {type(value).__name__} is no path, bytes, PIL image or array.")
    array = np.asarray(value)
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNELS)):
        raise InputError(
            f"An image's array has the shape (rows, columns) or (rows, columns, 3), not "
            f"{array.shape}. Put the channels last, and several images in a list."
        )
    top = 1 if array.dtype.kind in "bf" else 255
    if array.dtype.kind not in NUMBERS or not (array.min() >= 0 and array.max() <= top):
        raise InputError(
            "An image's array holds whole numbers from 0 to 255, or floats from 0 to 1."
        )
    levels = (array * 255.0).round() if top == 1 else array
    return Image.fromarray((levels[..., 0] if array.shape[2:] == (1,) else levels).astype(np.uint8))
