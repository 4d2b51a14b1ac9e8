"""From the bytes that people post to the pixels that the model sees.

Teaching, predicting and exported models all go through `to_square`, so one file gives one input.
"""

import contextlib
import functools
import io
import logging
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile

from dualnet.errors import InputError
from dualnet.images.high_depth import (
    Narrowed,
    PixelRange,
    in_eight_bits,
    is_deep,
    mend_layout,
    own_range,
)

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("jpg", "jpeg", "jpe", "jfif", "png", "apng", "webp", "avif", "heic", "heif", "hif"),
        *("tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "pfm"),
        *("jp2", "j2k", "j2c", "jpc", "jpf", "jpx"),
    )
)
OTHER_MEDIA = "application/octet-stream"
FLAT_LEVELS = 8
MAX_PIXELS = 120_000_000
GZIP, TIFF = b"\x1f\x8b", (b"II*\0", b"MM\0*")
HEIF = re.compile(rb"(?s).{4}ftyp(he[iv][cxms]|m[is]f1)")
LARGEST_SIDE = 2048
"""For the sake of `least_scale`. To inspect an image of this side squared takes 27 passes."""
LARGE_AREA = 4_000_000
TINY_BYTES, LARGE_BYTES = 2**12, 2**20
TINY_JPEG_BYTES, JPEG = 2**15, b"\xff\xd8"
OVERSAMPLING = 2
"""A JPEG is decoded at this many times the wanted size or more, so that resizing can smooth it."""
QUARTER_TURNS = 5, 6, 7, 8
"""EXIF's orientations in which a picture's width is stored as its height."""

log = logging.getLogger(__name__)
_one_large_at_a_time = threading.Lock()

with contextlib.suppress(ModuleNotFoundError):  # A client that only sends files does without.
    import pillow_heif

    pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have our own limit.


Size = tuple[int, int]
"""Width and height, in pixels."""
Sizing = Callable[[Size], Size]
"""Gives the size to decode an upright picture at, from its own."""


def to_square(file: bytes, side: int, pixel_range: PixelRange | None = None) -> Narrowed:
    """The whole picture as a network sees it: resized to a square, with no crop."""
    return decode(file, lambda _: (side, side), pixel_range)


def to_pixels(
    files: Iterable[bytes], side: int, pixel_range: PixelRange | None = None
) -> NDArray[np.uint8]:
    """The squares of stored files, as (image, row, column, RGB)."""
    squares = (open_stored(each, lambda _: (side, side), pixel_range) for each in files)
    return np.stack(list(map(np.asarray, squares)))


def open_stored(file: bytes, sizing: Sizing, pixel_range: PixelRange | None = None) -> Image.Image:
    """Unlike `decode`, this never raises, as a learner would stop at that file after each start."""
    try:
        return decode(file, sizing, pixel_range).image
    except InputError as error:
        if file:  # Or it was deleted a moment ago, and its event is on the way.
            log.warning("A stored image is damaged, and counts as grey. %s", error)
        return Image.new("RGB", sizing((1, 1)), "grey")


def within(side: float, least_scale: float = 0) -> Sizing:
    """No larger in area than `side` squared, unless that is under `least_scale` of its width."""

    def fitted(size: Size) -> Size:
        own = side_of(size)
        scale = min(1, max(side, min(least_scale * own, LARGEST_SIDE)) / own)
        longest = 2**15  # Well within what JPEG can hold.
        width, height = (min(max(1, round(length * scale)), longest) for length in size)
        return width, height

    return fitted


def side_of(size: Size) -> float:
    """The side of a square with the same area."""
    return math.sqrt(size[0] * size[1])


def decode(file: bytes, sizing: Sizing, pixel_range: PixelRange | None = None) -> Narrowed:
    """A picture upright and in 8-bit sRGB, with a warning if it has lost more than its size."""
    if not file:
        raise InputError("The image is empty.")
    try:
        return _decode(file, sizing, pixel_range)
    except UnidentifiedImageError as error:
        if HEIF.match(file) and "HEIF" not in Image.OPEN:
            raise ModuleNotFoundError(name="pillow_heif") from error
        if file.startswith(GZIP):
            raise InputError("This is gzip data. Unpack it, or send Content-Encoding.") from error
        if file.startswith(TIFF):
            raise InputError(
                "This TIFF is damaged, or holds 64-bit values or floats in colour. "
                "Save it with 8 or 16 bits, or as grey floats of 32 bits."
            ) from error
        raise InputError(f"This is not an image. Send one of: {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"The image has over {MAX_PIXELS:,} pixels. Shrink it.") from error
    except Exception as error:  # Decoders report a damaged file with errors of many types.
        raise InputError(f"The image is damaged or cut short: {error}") from error


def range_for(files: Iterable[bytes]) -> PixelRange | None:
    """One scale for these and all like them. None unless an image of over 8 bits shows it."""
    ranges = []
    for file in dict.fromkeys(each for each in files if not each.startswith(JPEG)):
        with contextlib.suppress(Exception):  # `decode` will say what is wrong with it.
            image = open_header(file)
            if is_deep(image) and _area_to_decode(image) <= MAX_PIXELS:
                mend_layout(image)
                with _one_large_at_a_time:
                    _turn_upright(image)
                    ranges.append(own_range(image, file))
    return max(filter(None, ranges), default=None)


def open_header(file: bytes | IO[bytes]) -> ImageFile:
    """Raises OSError if the file is no image."""
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_readable())


def media_type(file: bytes) -> str:
    with contextlib.suppress(OSError):
        kind = open_header(file).format
        return Image.MIME.get("JPEG" if kind == "MPO" else str(kind), OTHER_MEDIA)
    return OTHER_MEDIA


def upright_size(image: Image.Image) -> Size:
    """Pillow gives a TIFF's size as upright from the start."""
    is_turned = image.format != "TIFF" and image.getexif().get(Tag.Orientation) in QUARTER_TURNS
    return (image.height, image.width) if is_turned else image.size


def starts_as_image(head: bytes) -> bool:
    """Netpbm's files are not told this way, as too much text starts as they do."""
    tests = (Image.OPEN[each][1] for each in _readable() if each != "PPM")
    return any(accepts(head) for accepts in (HEIF.match, *tests) if accepts)


def is_large(posted: bytes) -> bool:
    """Whether it will take long to decode. This reads the header at most."""
    tiny = TINY_JPEG_BYTES if posted.startswith(JPEG) else TINY_BYTES
    if not tiny < len(posted) <= LARGE_BYTES:
        return len(posted) > LARGE_BYTES
    try:
        return _area_to_decode(open_header(posted)) > LARGE_AREA
    except Exception:  # `decode` will say what is wrong with it.
        return False


@functools.cache
def _readable() -> list[str]:
    Image.init()
    return [each for each in FORMATS if each in Image.OPEN]


def _decode(file: bytes, sizing: Sizing, pixel_range: PixelRange | None) -> Narrowed:
    image = open_header(file)
    if (area := _area_to_decode(image)) > MAX_PIXELS:
        raise Image.DecompressionBombError
    profile, size = image.info.get("icc_profile"), None
    if isinstance(image, JpegImageFile):  # It can be decoded at a fraction of its size.
        size = sizing(upright := upright_size(image))
        width, height = size if upright == image.size else size[::-1]
        image.draft(None, (OVERSAMPLING * width, OVERSAMPLING * height))
    mend_layout(image)
    is_plain_jpeg = isinstance(image, JpegImageFile) and not image.info.get("progressive")
    # A progressive JPEG needs memory for its full size, whatever it is decoded at.
    area = image.width * image.height if is_plain_jpeg else area
    with _one_large_at_a_time if area > LARGE_AREA else contextlib.nullcontext():
        _turn_upright(image)
        narrowed, warning = in_eight_bits(image, file, pixel_range)
        plain = _opaque(narrowed)
        small = _in_srgb(plain.resize(size or sizing(plain.size), reducing_gap=3), profile)
        warnings = [warning, _about_transparency(narrowed, small), _about_pages(image)]
    return Narrowed(small, " ".join(filter(None, warnings)) or None)


def _about_transparency(original: Image.Image, on_white: Image.Image) -> str | None:
    if not original.has_transparency_data or _spread(on_white) >= FLAT_LEVELS:
        return None
    if _spread(original.convert("RGBA")) < FLAT_LEVELS:
        return None
    return "Transparency becomes white, which leaves it blank. Give it a background."


def _about_pages(image: Image.Image) -> str | None:
    """A phone's JPEG may carry a depth map, which nobody takes for a page."""
    with contextlib.suppress(Exception):  # Damage after the first page costs nothing.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            return "It has several pages or frames, and only the first is used."
    return None


def _spread(image: Image.Image) -> int:
    return int(np.ptp(image.getextrema(), axis=1).max())


def _area_to_decode(image: Image.Image) -> int:
    """From the header alone. A TIFF's tiles may be larger than its picture."""
    tags = getattr(image, "tag_v2", {})
    tile = int(tags.get(Tag.TileWidth, 0)) * int(tags.get(Tag.TileLength, 0))
    return max(image.width * image.height, tile)


def _turn_upright(image: Image.Image) -> None:
    image.load()
    image.getexif()  # Pillow keeps it, and without the original does not write its odd tags back.
    image.info.pop("exif", None)
    ImageOps.exif_transpose(image, in_place=True)


def _opaque(image: Image.Image) -> Image.Image:
    """In a mode that resizes smoothly, and on white where it is transparent."""
    if image.has_transparency_data:
        image = image if image.mode == "RGBA" else image.convert("RGBA")
        white = Image.new("RGB", image.size, "white")
        white.paste(image, mask=image)
        return white
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with contextlib.suppress(ImageCms.PyCMSError):  # Viewers pass over a bad profile too.
            srgb = ImageCms.createProfile("sRGB")
            transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, image.mode, "RGB")
            image = ImageCms.applyTransform(image, transform) or image
    return image.convert("RGB")
