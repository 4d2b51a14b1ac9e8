"""From the bytes that people post to the pixels that the model sees.

Ingest and prediction both go through `standardize`, so one picture always gives one input.
"""

import contextlib
import io
import logging
import math
import re
import threading
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile

from dualnet.errors import InputError
from dualnet.images.bare_png import is_bare_png
from dualnet.images.high_depth import Narrowed, PixelRange, in_eight_bits, mend_layout

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("jpg", "jpeg", "jpe", "jfif", "png", "apng", "webp", "avif", "heic", "heif", "hif"),
        *("tif", "tiff", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "pfm"),
    )
)
FLAT_LEVELS = 8
MAX_PIXELS = 120_000_000
GZIP, TIFF = b"\x1f\x8b", (b"II*\0", b"MM\0*")
HEIF = re.compile(rb"(?s).{4}ftyp(he[iv][cxms]|m[is]f1)")
JPEG_QUALITY = 92
LOSSLESS_AREA = 128 * 128
"""Images this small are enlarged for the model, and JPEG's artefacts would be too."""
LARGEST_SIDE = 2048
"""For the sake of `least_scale`. To inspect an image of this side squared takes 27 passes."""
LARGE_AREA = 4_000_000
TINY_BYTES, LARGE_BYTES = 2**12, 2**20
OVERSAMPLING = 1.5
"""A JPEG is decoded at this many times the stored side or more, so that resizing can smooth it."""

log = logging.getLogger(__name__)
_one_large_at_a_time = threading.Lock()

with contextlib.suppress(ModuleNotFoundError):  # A client that only sends files does without.
    import pillow_heif

    pillow_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have our own limit.


class Converted(NamedTuple):
    image: bytes
    warning: str | None = None
    """What the picture has lost, besides its size."""


def standardize(posted: bytes, side: int, pixel_range: PixelRange | None = None) -> bytes:
    return convert(posted, side, pixel_range).image


def convert(
    posted: bytes, side: int, pixel_range: PixelRange | None = None, least_scale: float = 0
) -> Converted:
    """Encode a picture upright, in 8-bit sRGB, and no larger in area than `side` squared.

    It stays larger if it would otherwise shrink to less than `least_scale` of its width.
    """
    if not posted:
        raise InputError("The image is empty.")
    if is_bare_png(posted, largest_area=min(side**2, LOSSLESS_AREA)):
        return Converted(posted)
    try:
        image, warning = _decode(posted, side, pixel_range, least_scale)
    except UnidentifiedImageError as error:
        if HEIF.match(posted) and "HEIF" not in Image.OPEN:
            raise ModuleNotFoundError(name="pillow_heif") from error
        if posted.startswith(GZIP):
            raise InputError("This is gzip data. Unpack it, or send Content-Encoding.") from error
        if posted.startswith(TIFF):
            raise InputError(
                "This TIFF is damaged, or holds 64-bit values or floats in colour. "
                "Save it with 8 or 16 bits, or as grey floats of 32 bits."
            ) from error
        raise InputError(f"This is not an image. Send one of: {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"The image has over {MAX_PIXELS:,} pixels. Shrink it.") from error
    except Exception as error:  # Decoders report a damaged file with errors of many types.
        raise InputError(f"The image is damaged or cut short: {error}") from error
    return Converted(encode(image), warning)


def encode(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.info.clear()
    if image.width * image.height <= LOSSLESS_AREA:
        image.save(encoded, "PNG", compress_level=1)
    else:
        image.save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return encoded.getvalue()


def starts_as_image(head: bytes) -> bool:
    """Netpbm's files are not told this way, as too much text starts as they do."""
    tests = (Image.OPEN[each][1] for each in _readable() if each != "PPM")
    return any(accepts(head) for accepts in (HEIF.match, *tests) if accepts)


def is_large(posted: bytes) -> bool:
    """Whether it will take long to decode. This reads the header at most."""
    if not TINY_BYTES < len(posted) <= LARGE_BYTES:
        return len(posted) > LARGE_BYTES
    try:
        return _area_to_decode(Image.open(io.BytesIO(posted), formats=_readable())) > LARGE_AREA
    except Exception:  # `standardize` will say what is wrong with it.
        return False


def to_pixels(standardized: Iterable[bytes], side: int) -> NDArray[np.uint8]:
    """Resize whole images to a square, with no crop, as (image, row, column, RGB)."""
    return np.stack([np.asarray(open_stored(each).resize((side, side))) for each in standardized])


def open_stored(standardized: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(standardized), formats=("JPEG", "PNG")).convert("RGB")
    except Exception as error:  # A learner that stopped here would stop here after each restart.
        if standardized:  # Or it was deleted a moment ago, and its event is on the way.
            log.warning("A stored image is damaged, and counts as grey: %s", error)
        return Image.new("RGB", (1, 1), "grey")


def _readable() -> list[str]:
    Image.init()
    return [each for each in FORMATS if each in Image.OPEN]


def _decode(
    posted: bytes, side: float, pixel_range: PixelRange | None, least_scale: float
) -> Narrowed:
    image = Image.open(io.BytesIO(posted), formats=_readable())
    if (area := _area_to_decode(image)) > MAX_PIXELS:
        raise Image.DecompressionBombError
    side = max(side, min(least_scale * math.sqrt(image.width * image.height), LARGEST_SIDE))
    profile = image.info.get("icc_profile")
    # JPEG can decode at a fraction of its size, and other formats ignore this.
    image.draft(None, _fitted(image, OVERSAMPLING * side))
    mend_layout(image)
    is_plain_jpeg = isinstance(image, JpegImageFile) and not image.info.get("progressive")
    # A progressive JPEG needs memory for its full size, whatever it is decoded at.
    area = image.width * image.height if is_plain_jpeg else area
    with _one_large_at_a_time if area > LARGE_AREA else contextlib.nullcontext():
        _turn_upright(image)
        narrowed, warning = in_eight_bits(image, posted, pixel_range)
        plain = _opaque(narrowed)
        small = _in_srgb(plain.resize(_fitted(plain, side), reducing_gap=3), profile)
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


def _fitted(image: Image.Image, side: float) -> tuple[int, int]:
    scale = min(1, side / math.sqrt(image.width * image.height))
    longest = 2**15  # Well within what JPEG can hold.
    width, height = (min(max(1, round(length * scale)), longest) for length in image.size)
    return width, height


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
