"""Images with more than 8 bits a channel, of which cameras often fill only 12.

Pillow would clip deep grey to white, and leave 12-bit colour almost black.
"""

import io
import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageOps
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

WHITES = 1, 2**8 - 1, 2**12 - 1, 2**16 - 1
WHITE_IS_ZERO = 0
OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B"}


def mend_layout(image: ImageFile) -> None:
    """Pillow makes noise of two kinds of deep TIFF. Call this before it loads the pixels."""
    if not isinstance(image, TiffImageFile):
        return
    if image.use_load_libtiff:  # Which has already put the bytes in this machine's order.
        _change_layout(image, lambda layout: re.sub(r"B(?=[FS]$)", "N", layout))
    elif 16 in image.tag_v2.get(Tag.BitsPerSample, ()):  # It may have a plane for each colour.
        depth = ";16B" if image.tag_v2.prefix == b"MM" else ";16L"
        _change_layout(image, lambda layout: layout + depth * (len(layout) == 1))


def in_eight_bits(image: Image.Image, file: bytes) -> Image.Image:
    """`image` is the upright picture that Pillow made of the file."""
    if image.mode.startswith(("I", "F")):
        levels = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0)
        hidden = levels == image.info.get("transparency", np.nan)
        grey = _scaled(levels)
        if image.getexif().get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
            grey = 255 - grey
        grey[hidden] = 255
        return Image.fromarray(grey)
    may_be_deep = image.mode == "RGB" and image.format in ("PNG", "TIFF")
    if may_be_deep and np.max(image.getextrema()) < 2**4 and (low := _low_bytes(file)):
        if not image.getbbox():  # The high bytes are all zero.
            return low
        return ImageChops.add(image.point(lambda high: high * 16), low.point(lambda low: low // 16))
    return image


def _scaled(levels: NDArray[np.float32]) -> NDArray[np.uint8]:
    peak = float(levels.clip(0, None, out=levels).max())
    levels *= 255 / next((white for white in WHITES if peak <= white), peak)
    return np.rint(levels, out=levels).astype(np.uint8)


def _low_bytes(file: bytes) -> Image.Image | None:
    """Of 16-bit colour Pillow keeps the high bytes. Told the wrong byte order, it keeps these."""
    image = Image.open(io.BytesIO(file))
    mend_layout(image)
    tiles = image.tile
    _change_layout(image, _in_other_byte_order)
    return None if image.tile == tiles else ImageOps.exif_transpose(image)


def _in_other_byte_order(layout: str) -> str:
    return layout[:-1] + OTHER_BYTE_ORDER[layout[-1]] if ";16" in layout else layout


def _change_layout(image: ImageFile, change: Callable[[str], str]) -> None:
    """A layout, which Pillow calls a raw mode, is alone or first among a decoder's arguments."""
    image.tile = [
        tile._replace(args=change(tile.args))
        if isinstance(tile.args, str)
        else tile._replace(args=(change(tile.args[0]), *tile.args[1:]))
        for tile in image.tile
        if tile.args
    ]
