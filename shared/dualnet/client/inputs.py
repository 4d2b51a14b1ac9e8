"""The images that the client takes, and how they become a file's bytes."""

import contextlib
import io
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile

from dualnet.errors import InputError
from dualnet.images import starts_as_image
from dualnet.images.high_depth import DEEP_FORMATS, is_deep
from dualnet.names import Metadata, printable

ImageLike = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any]
"""A path, a file or its bytes, a PIL image, or an array of rows, columns and RGB or grey."""
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
CHANNELS = (1, 3, 4)
NUMBERS = "biuf"


class Sample(NamedTuple):
    """An image, and what is known about it."""

    image: ImageLike
    label: str | int | None = None
    id: str | None = None
    task: str | None = None
    name: str | None = None
    """By default, that of the image's file."""
    metadata: Metadata | None = None
    box: Sequence[float] | None = None
    """The part of the image that is the sample: left, top, right and bottom, as shares."""
    labels: Sequence[str | int] | None = None
    """With `multi_label`, its classes. An empty list says that none applies."""


def is_one_image(value: object) -> TypeGuard[ImageLike]:
    """And not several, as a list is, or an array with an axis for the images."""
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.ndim < 4 and array.dtype.kind in NUMBERS
    is_file = isinstance(value, str | bytes | bytearray) or hasattr(value, "read")
    return is_file or not isinstance(value, Iterable)


def to_bytes(image: ImageLike) -> bytes:
    """Pixels go in a format that loses nothing."""
    if isinstance(image, bytes | bytearray):
        return bytes(image)
    if hasattr(image, "read"):
        return image.read()
    if isinstance(image, str | os.PathLike):
        try:
            return Path(image).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {os.fspath(image)[:200]}: {error.strerror}") from error
    if isinstance(image, Image.Image):
        return _from_picture(image)
    if not hasattr(image, "__array__"):
        raise InputError(f"A {type(image).__name__} is no path, bytes, PIL image or array.")
    return _from_array(np.asarray(image))


def name_of(image: ImageLike) -> str | None:
    """That of its file, without the folders."""
    path = image if isinstance(image, str | os.PathLike) else None
    path = path or getattr(image, "filename", None) or getattr(image, "name", None)
    return printable(Path(path).name) or None if isinstance(path, str | os.PathLike) else None


def to_tags(label: Any) -> list[str] | None:
    """None unless it is a list of names. A list of one is a label, and numbers may be one-hot."""
    label = label.tolist() if hasattr(label, "tolist") else label
    is_list = isinstance(label, set) or (isinstance(label, list | tuple) and len(label) != 1)
    return sorted(label) if is_list and all(isinstance(each, str) for each in label) else None


def to_label(label: Any) -> str | int | None:
    """From an element of a list, an array, a tensor or a data frame. NaN marks a gap."""
    label = label.tolist() if hasattr(label, "tolist") else label
    if isinstance(label, list | tuple):
        if len(label) != 1:
            raise InputError(
                f"An image has one label, and got {len(label)}. For one-hot rows, pass argmax(1). "
                "For tags, pass their names."
            )
        return to_label(label[0])
    if isinstance(label, float) and (math.isnan(label) or label.is_integer()):
        return None if math.isnan(label) else int(label)
    if label is None or (isinstance(label, str | int) and not isinstance(label, bool)):
        return label
    raise InputError(f"A label is text, a whole number or None, and not {label!r:.100}.")


def _from_picture(image: Image.Image) -> bytes:
    if isinstance(image, ImageFile) and not image.tell() and (file := _deep_file(image)):
        return file
    picture = ImageOps.exif_transpose(image)
    if picture.mode.startswith(("I", "F")):
        return _deep(np.asarray(picture))
    return _encoded(picture if picture.mode in PNG_MODES else picture.convert("RGB"))


def _deep_file(image: ImageFile) -> bytes | None:
    """Its file, if that is deep and holds the same picture. Pillow loses such a file's low bits."""
    if image.fp and image.tile:
        image.fp.seek(0)
        return image.fp.read() if is_deep(image) else None
    if image.filename and image.format in DEEP_FORMATS:
        with contextlib.suppress(OSError), Image.open(image.filename) as stored:
            if is_deep(stored) and stored.tobytes() == image.tobytes():
                return Path(os.fsdecode(image.filename)).read_bytes()
    return None


def _from_array(array: NDArray[Any]) -> bytes:
    is_column = array.dtype == np.uint8 and array.shape[1:] in [(), (1,)]
    if is_column and starts_as_image(array.tobytes()[:32]):  # As OpenCV's imencode gives.
        return array.tobytes()
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in CHANNELS)):
        raise InputError(
            f"An image's array has the shape (rows, columns) or (rows, columns, 3), not "
            f"{array.shape}. Put the channels last, and several images in a list."
        )
    array, kind = array[..., 0] if array.shape[2:] == (1,) else array, array.dtype.kind
    top = 1 if kind in "bf" else 255
    fits = kind in NUMBERS and array.min() >= 0 and array.max() <= top
    is_16_bit = (kind, array.itemsize) == ("u", 2)
    is_default_integer = (kind, array.itemsize) == ("i", 8)
    if (
        array.ndim == 2
        and kind in "iuf"
        and not (fits and (array.itemsize == 1 or is_default_integer))
    ):
        return _deep(array)
    if is_16_bit and array.shape[2:] == (3,):  # Pillow cannot write this.
        return b"P6 %d %d 65535\n" % array.shape[1::-1] + array.astype(">u2").tobytes()
    if not fits:
        raise InputError(
            "A colour array holds whole numbers from 0 to 255, floats from 0 to 1, or uint16."
        )
    return _encoded(
        Image.fromarray(((array * 255.0).round() if top == 1 else array).astype(np.uint8))
    )


def _deep(grey: NDArray[Any]) -> bytes:
    """The service scales its values, as it does a file's."""
    if (grey.dtype.kind, grey.itemsize) == ("u", 2):
        return _encoded(Image.fromarray(grey.astype(np.uint16)))
    file = io.BytesIO()
    Image.fromarray(grey.astype(np.float32)).save(file, "TIFF")
    return file.getvalue()


def _encoded(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()
