"""From a camera's file to the model's pixels."""

import io

from PIL import Image

from dualnet.images import to_pixels
from dualnet.settings import Settings
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rows import Row, at_least
from dualnet_bench.speed.timing import race


def measure(settings: Settings, seconds: float) -> Row:
    file, side = Photos().from_camera(), settings.image_size
    ours, plain = race(
        lambda: to_pixels([file], side),
        lambda: Image.open(io.BytesIO(file)).resize((side, side)),
        seconds=seconds,
    )
    return at_least(3, "12-megapixel JPEGs", "1/s", 1 / ours, "A full decode and resize", 1 / plain)
