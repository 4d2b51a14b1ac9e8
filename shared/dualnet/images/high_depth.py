"""Images with more than 8 bits a channel, of which cameras often fill only 12.

Pillow would clip deep grey to white, and leave 12-bit colour almost black.
"""

import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

WHITES = 1, 2**8 - 1, 2**12 - 1, 2**16 - 1
WHITE_IS_ZERO, UNSIGNED = 0, 1
OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B"}
DEEP_FORMATS = "PNG", "PPM", "TIFF", "JPEG2000"
DECLARED_WHITE = "white"
FEW_LEVELS = 32
MUCH_CLIPPED = 0.25
OVERSHOOT, MOST_OVER, MOST_HOT = 1.25, 0.05, 1e-4
"""A white still fits if a few values are a little above it, and a very few far above."""

PixelRange = tuple[float, float]
"""The values that become black and white."""


class Narrowed(NamedTuple):
    image: Image.Image
    warning: str | None = None


def is_deep(image: ImageFile) -> bool:
    """Ask before its pixels are loaded."""
    layouts = [tile.args for tile in image.tile]
    bits = getattr(image, "tag_v2", {}).get(Tag.BitsPerSample, ())
    is_wide = image.mode.startswith(("I", "F")) or ";16" in str(layouts) or 16 in bits
    return image.format in DEEP_FORMATS and (is_wide or _netpbm_white(image) > 255)


def mend_layout(image: ImageFile) -> None:
    """Pillow makes noise of two kinds of deep TIFF. Call this before it loads the pixels."""
    if (white := _netpbm_white(image)) > 255:  # It would rescale these, one pixel at a time.
        layout = "RGB;16B" if image.mode == "RGB" else "I;16B"
        image.tile = [image.tile[0]._replace(codec_name="raw", args=layout)]
        image.info[DECLARED_WHITE] = white if white < WHITES[-1] else None
    if not isinstance(image, TiffImageFile):
        return
    if image.use_load_libtiff:  # Which has already put the bytes in this machine's order.
        _change_layout(image, lambda layout: re.sub(r"B(?=[FS]$)", "N", layout))
    elif 16 in image.tag_v2.get(Tag.BitsPerSample, ()):  # It may have a plane for each colour.
        depth = ";16B" if image.tag_v2.prefix == b"MM" else ";16L"
        _change_layout(image, lambda layout: layout + depth * (len(layout) == 1))


def in_eight_bits(image: Image.Image, file: bytes, pixel_range: PixelRange | None) -> Narrowed:
    """`image` is the upright picture that Pillow made of the file."""
    if (levels := _levels(image, file, pixel_range)) is None:
        return Narrowed(image)
    is_unit = image.mode == "F" and pixel_range and pixel_range[1] - pixel_range[0] >= 255
    if is_unit and _fitting_white(levels) == 1:  # Shares would all be black on a scale for counts.
        pixel_range = None
    scale = pixel_range or (0, image.info.get(DECLARED_WHITE) or _fitting_white(levels))
    clipped = np.count_nonzero((levels < scale[0]) | (levels > scale[1])) / levels.size
    if levels.ndim == 2:
        hidden = levels == image.info.get("transparency", np.nan)
        grey, warning = _scaled(levels, scale, clipped)
        if image.getexif().get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
            grey = 255 - grey
        grey[hidden] = 255
        return Narrowed(Image.fromarray(grey), warning)
    pixels = np.array(image)
    ends = np.arange(int(levels.min()), int(levels.max()) + 1, dtype=np.float32)
    table, warning = _scaled(ends, scale, clipped)  # A table spares a copy in floats.
    pixels[..., :3] = table[levels - levels.min()]
    return Narrowed(Image.fromarray(pixels), warning)


def own_range(image: Image.Image, file: bytes) -> PixelRange | None:
    """The scale that a deep image suggests for all from its camera. A blank one suggests none."""
    if (levels := _levels(image, file, None)) is None:
        return (0, WHITES[-1]) if image.mode in ("RGB", "RGBA") else None
    white = image.info.get(DECLARED_WHITE) or _fitting_white(levels)
    finite = levels[np.isfinite(levels)]
    is_blank = white < WHITES[-1] and (
        not finite.size or np.ptp(finite) * 255.0 / white < FEW_LEVELS
    )
    return None if white == 1 or is_blank else (0, white)


def _levels(image: Image.Image, file: bytes, pixel_range: PixelRange | None) -> NDArray[Any] | None:
    """Its values in full depth. None if Pillow's eight bits are right as they are."""
    if image.mode.startswith(("I", "F")):
        is_unsigned = image.mode == "I" and image.getexif().get(Tag.SampleFormat, 1) == UNSIGNED
        return np.array(np.asarray(image).view(np.uint32) if is_unsigned else image, np.float32)
    if image.mode not in ("RGB", "RGBA") or image.format not in DEEP_FORMATS:
        return None
    counts = np.reshape(image.histogram(), (-1, 256))[:3].sum(axis=0)
    is_dark = counts[FEW_LEVELS:].sum() <= _most_hot(counts.sum())
    is_faint = is_dark or np.ptp(np.flatnonzero(counts)) < FEW_LEVELS
    if not (pixel_range or image.info.get(DECLARED_WHITE) or is_faint):
        return None
    if not (low := _low_bytes(file)):
        return None
    deep: NDArray[np.uint16] = np.asarray(image, np.uint16) << 8 | np.asarray(low)
    return deep[..., :3]


def _fitting_white(levels: NDArray[Any]) -> float:
    """The lowest of the usual ones, so that no hot pixel darkens all the others."""
    for white in WHITES:
        is_few = np.count_nonzero(levels > white) <= MOST_OVER * levels.size
        if is_few and np.count_nonzero(levels > OVERSHOOT * white) <= _most_hot(levels.size):
            return white
    return float(levels.max(where=np.isfinite(levels), initial=WHITES[-1]))


def _most_hot(values: int) -> float:
    return max(3, MOST_HOT * values)  # One pixel has three.


def _scaled(
    levels: NDArray[np.float32], scale: PixelRange, clipped: float
) -> tuple[NDArray[np.uint8], str | None]:
    is_finite = np.isfinite(levels)
    if not is_finite.any():
        return np.zeros(levels.shape, np.uint8), "None of its values is a number, so it is black."
    least = float(levels.min(where=is_finite, initial=np.inf))
    peak = float(levels.max(where=is_finite, initial=-np.inf))
    black, white = scale
    levels[~is_finite] = black
    levels.clip(black, white, out=levels)
    levels -= black
    levels *= 255 / (white - black)
    grey = np.rint(levels, out=levels).astype(np.uint8)

    left = round(float(np.ptp(np.clip([least, peak], black, white))) * 255 / (white - black))
    is_unchanged = white - black == 255 and least.is_integer() and peak.is_integer()
    is_flat = left < (1 if black else FEW_LEVELS) and peak > least and not is_unchanged
    if not is_flat and clipped < MUCH_CLIPPED:
        return grey, None
    loss = f"become only {left + 1} of 256 levels" if clipped < MUCH_CLIPPED else "are clipped"
    return (
        grey,
        f"Its values, from {least:g} to {peak:g}, {loss} on the scale from {black:g} to {white:g}. "
        "For another scale, set the setting pixel_range in a new project.",
    )


def _netpbm_white(image: ImageFile) -> int:
    return next((int(tile.args[-1]) for tile in image.tile if tile.codec_name == "ppm"), 0)  # type: ignore[index]


def _low_bytes(file: bytes) -> Image.Image | None:
    """Of 16-bit colour Pillow keeps the high bytes. Told the wrong byte order, it keeps these."""
    image = Image.open(io.BytesIO(file))
    mend_layout(image)
    tiles = image.tile
    _change_layout(image, _in_other_byte_order)
    return None if image.tile == tiles else ImageOps.exif_transpose(image)


def _in_other_byte_order(layout: str) -> str:
    is_colour = re.fullmatch(r"[RGBAX]+;16[BLN]", layout)
    return layout[:-1] + OTHER_BYTE_ORDER[layout[-1]] if is_colour else layout


def _change_layout(image: ImageFile, change: Callable[[str], str]) -> None:
    """A layout, which Pillow calls a raw mode, is alone or first among a decoder's arguments."""
    image.tile = [
        tile._replace(args=change(tile.args))
        if isinstance(tile.args, str)
        else tile._replace(args=(change(tile.args[0]), *tile.args[1:]))
        for tile in image.tile
        if tile.args
    ]
