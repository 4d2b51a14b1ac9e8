"""From the bytes that people post to the pixels that the model sees.

Ingest and prediction both go through `standardize`, so one picture always gives one input.
"""

import io
import math
from collections.abc import Iterable

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from dualnet.errors import InputError

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
JPEG_QUALITY = 92
LOSSLESS_AREA = 128 * 128
"""Images this small are enlarged for the model, and JPEG's artefacts would be too."""

pillow_heif.register_heif_opener()


def standardize(posted: bytes, side: int) -> bytes:
    """Encode a picture upright, in 8-bit RGB, and no larger in area than `side` squared."""
    if not posted:
        raise InputError("The image is empty.")
    try:
        image = _decode(posted, side)
    except UnidentifiedImageError as error:
        raise InputError(f"This is not an image. Send one of: {', '.join(FORMATS)}.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"The image is too large. {error}") from error
    except Exception as error:  # Decoders report a damaged file with errors of many types.
        raise InputError(f"The image is damaged or cut short: {error}") from error
    encoded = io.BytesIO()
    image.info.clear()
    if image.width * image.height <= LOSSLESS_AREA:
        image.save(encoded, "PNG", compress_level=1)
    else:
        image.save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return encoded.getvalue()


def to_pixels(standardized: Iterable[bytes], side: int) -> NDArray[np.uint8]:
    """Resize whole images to a square, with no crop, as (image, row, column, RGB)."""
    images = (Image.open(io.BytesIO(each)) for each in standardized)
    return np.stack([np.asarray(each.resize((side, side))) for each in images])


def _decode(posted: bytes, side: int) -> Image.Image:
    image: Image.Image = Image.open(io.BytesIO(posted), formats=FORMATS)
    scale = min(1, side / math.sqrt(image.width * image.height))
    # JPEG can decode at a fraction of its size, and other formats ignore this.
    image.draft(None, _scaled(image, 2 * scale))
    image = _to_rgb(ImageOps.exif_transpose(image))
    scale = min(1, side / math.sqrt(image.width * image.height))
    return image.resize(_scaled(image, scale), reducing_gap=3)


def _scaled(image: Image.Image, scale: float) -> tuple[int, int]:
    longest = 2**15  # Well within what JPEG can hold.
    width, height = (min(max(1, round(length * scale)), longest) for length in image.size)
    return width, height


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(np.asarray(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _to_eight_bits(grey: NDArray[np.number]) -> Image.Image:
    """Pillow would clip deep grey to white. Cameras often fill only 12 of the 16 bits."""
    grey = np.nan_to_num(grey.astype(np.float32))
    peak = float(grey.max())
    white = next((level for level in (1, 255, 4095, 65535) if peak <= level), peak)
    return Image.fromarray((grey * (255 / white)).round().clip(0, 255).astype(np.uint8))
