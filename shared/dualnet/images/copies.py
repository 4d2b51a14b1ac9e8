"""Small copies of images, as a PNG or a JPEG that any browser shows, and without their metadata."""

import functools
import io

from PIL import Image

from dualnet.images.decoding import decode, open_header, within
from dualnet.images.high_depth import PixelRange

JPEG_QUALITY = 92
LOSSLESS_AREA = 128 * 128
"""Images this small are shown enlarged, and JPEG's artefacts would be too."""


def small_copy(
    file: bytes, side: float, pixel_range: PixelRange | None = None, least_scale: float = 0
) -> bytes:
    return encode(decode(file, within(side, least_scale), pixel_range).image)


def encode(image: Image.Image) -> bytes:
    encoded = io.BytesIO()
    image.info.clear()
    if image.width * image.height <= LOSSLESS_AREA:
        image.save(encoded, "PNG", compress_level=1)
    else:
        image.save(encoded, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return encoded.getvalue()


def is_lossy_copy(image: Image.Image) -> bool:
    """Whether it is a JPEG with the artefacts that `encode` makes."""
    return _compression_of(image) == _own_compression()


@functools.cache
def _own_compression() -> object:
    return _compression_of(open_header(encode(Image.new("RGB", (LOSSLESS_AREA, 2)))))


def _compression_of(image: Image.Image) -> object:
    return getattr(image, "quantization", None), getattr(image, "layer", None)
