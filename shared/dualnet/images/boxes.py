"""Cuts boxes out of an image, in the same way for teaching, predicting and exported models."""

import io
import json
import math
from collections.abc import Sequence

from PIL import Image

from dualnet.errors import InputError
from dualnet.images.decoding import decode, within
from dualnet.images.high_depth import Narrowed, PixelRange
from dualnet.names import digest_of
from dualnet.schemas.cameras import Box

LARGEST_SIDE = 1024
MOST_PIXELS = 2**26
"""Of all the boxes of one request."""
DIGITS = 6


def checked(box: Sequence[float]) -> Box:
    """A detector's box may reach a little beyond the image, and is then cut to it."""
    if len(box) != 4 or not all(map(math.isfinite, box)) or max(map(abs, box)) > 2:
        raise InputError(
            f"The box {list(box)} is not left, top, right and bottom as shares of the image, "
            "from 0 to 1."
        )
    left, top, right, bottom = (round(min(max(float(each), 0), 1), DIGITS) for each in box)
    if left >= right or top >= bottom:
        fault = "is empty" if box[0] >= box[2] or box[1] >= box[3] else "lies outside the image"
        raise InputError(f"The box {list(box)} {fault}. Give left, top, right and bottom.")
    return left, top, right, bottom


def id_of(digest: str, box: Box) -> str:
    """That of a box which was given none, from its image's digest."""
    return digest_of(f"{digest} {json.dumps(list(map(float, box)))}".encode())


def whole(file: bytes, pixel_range: PixelRange | None) -> Narrowed:
    return decode(file, lambda size: size, pixel_range)


def cut(image: Image.Image, boxes: Sequence[Box]) -> list[bytes]:
    """Each as a file that takes no time to write or to read."""
    files, room = [], MOST_PIXELS
    for left, top, right, bottom in boxes:
        x, y = (
            min(round(left * image.width), image.width - 1),
            min(round(top * image.height), image.height - 1),
        )
        crop = image.crop(
            (x, y, max(x + 1, round(right * image.width)), max(y + 1, round(bottom * image.height)))
        )
        crop = crop.resize(within(LARGEST_SIDE)(crop.size), reducing_gap=3)
        if (room := room - crop.width * crop.height) < 0:
            raise InputError("The boxes together are too large. Send fewer at once.")
        crop.save(file := io.BytesIO(), "PPM")
        files.append(file.getvalue())
    return files
