"""How much of an image's detail is inspected."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from PIL import Image

from dualnet.images import PixelRange, Size, encode, open_stored, side_of, within
from dualnet.images.copies import is_lossy_copy
from dualnet.images.decoding import Sizing, open_header, upright_size

SAME_SIDE = 0.03


class Detail(NamedTuple):
    size: Size
    is_lossy: bool = False
    """The image is a small JPEG copy, as when its original was not kept."""

    def of(self, file: bytes, pixel_range: PixelRange | None) -> Image.Image:
        """The file's picture in this detail at most. With more, a good part would look new."""

        def sizing(own: Size) -> Size:
            side = side_of(self.size)
            return within(side)(own) if side_of(own) > (1 + SAME_SIDE) * side else own

        image = open_stored(file, sizing, pixel_range)
        return open_stored(encode(image), lambda own: own) if self.is_lossy else image


def details_of(files: Iterable[bytes], sizing: Sizing) -> list[Detail]:
    """Images that are gone or damaged are left out."""
    details = []
    for file in files:
        with contextlib.suppress(OSError):
            image = open_header(file)
            details.append(Detail(sizing(upright_size(image)), is_lossy_copy(image)))
    return details
